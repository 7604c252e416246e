// gemv: result = alpha A x + beta y, with A in f16 and all else in f32. A thread takes a row, so its
// loads coalesce only if A is column-major. Needs neither subgroups nor the device's f16.

// A has m rows and n columns.
struct Params {
    m: u32,
    n: u32,
    alpha: f32,
    beta: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
// Pairs of f16.
@group(0) @binding(1) var<storage, read> a: array<u32>;
@group(0) @binding(2) var<storage, read> x: array<f32>;
@group(0) @binding(3) var<storage, read> y: array<f32>;
@group(0) @binding(4) var<storage, read_write> result: array<f32>;

const ROW_MAJOR = {{ ROW_MAJOR | lower }};
const WORKGROUP = {{ WORKGROUP }}u;

#include "../grid.wgsl"

fn load_a(row: u32, column: u32) -> f32 {
    let index = select(column * params.m + row, row * params.n + column, ROW_MAJOR);
    let half = extractBits(a[index / 2u], 16u * (index % 2u), 16u);
    return unpack2x16float(half).x;
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let row = group_index(grid) * WORKGROUP + thread;
    if row >= params.m {
        return;
    }
    var product = 0.0;
    for (var column = 0u; column < params.n; column++) {
        product += load_a(row, column) * x[column];
    }
    result[row] = params.alpha * product + params.beta * y[row];
}
