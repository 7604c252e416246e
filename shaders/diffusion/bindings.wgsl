{% if Real == "f64" and not SHIP %}
// portbench: allow rejected f64 is only for native wgpu
{% endif %}
alias Real = {{ Real }};
alias Chunk = {{ Chunk }};

struct Params {
    // dt * lam / dx^2 and dt * lam / dy^2
    weight_x: Real,
    weight_y: Real,
    nx: u32,
    ny: u32,
}

// Each array is nx by ny, x fastest. The border of `next` is left alone.
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> t: array<Chunk>;
@group(0) @binding(2) var<storage, read> ci: array<Chunk>;
@group(0) @binding(3) var<storage, read_write> next: array<Chunk>;
