// What one load takes of A, and of x.
alias Chunk = {{ Chunk }};
alias XChunk = {{ XChunk }};

// A has m rows and n columns. The new y goes to `result`, so the inputs stay as they were.
struct Params {
    m: u32,
    n: u32,
    alpha: f32,
    beta: f32,
    {% if SLICED is defined %}
    slice_columns: u32,
    // 1 in the second pass.
    sums_slices: u32,
    {% endif %}
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<Chunk>;
@group(0) @binding(2) var<storage, read> x: array<XChunk>;
@group(0) @binding(3) var<storage, read> y: array<f32>;
@group(0) @binding(4) var<storage, read_write> result: array<f32>;
