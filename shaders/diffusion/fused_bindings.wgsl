{% if Real == "f64" and not SHIP %}
// portbench: allow rejected f64 is only for native wgpu
{% endif %}
alias Real = {{ Real }};
// A thread's part of a row.
alias Points = {{ Points }};
// What one load gets.{{ " With a vector, nx must be a multiple of WIDTH." if Chunk != Real else "" }}
alias Chunk = {{ Chunk }};

struct Params {
    // dy^2 / dx^2, and -2 - 2 * weight_x. North and south have a weight of 1.
    weight_x: Real,
    weight_centre: Real,
    nx: u32,
    ny: u32,
    // dt * lam / dy^2, by which the weights were divided
    scale: Real,
    // The rows that a workgroup stores.
    rows: u32,
    {% if UNEVEN %}
    // The steps of this dispatch: STEPS, or one fewer.
    steps: u32,
    {% endif %}
}

// Each array is nx by ny, x fastest. The border of `next` is left alone, so an array that passes T
// from one dispatch to the next starts as a copy of `t`.
// T must be finite everywhere, even at the corners.
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> t: array<Chunk>;
@group(0) @binding(2) var<storage, read> ci: array<Chunk>;
@group(0) @binding(3) var<storage, read_write> next: array<Chunk>;
