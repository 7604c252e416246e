// What one load takes. `src` is padded to whole chunks.
alias Chunk = {{ Chunk }};

// One pass turns n floats into one sum for each workgroup. Passes repeat until one sum is left.
struct Params {
    n: u32,
    sums: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> src: array<Chunk>;
@group(0) @binding(2) var<storage, read_write> dst: array<f32>;
