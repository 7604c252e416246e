// Gathers every stride-th float of `src`, `count` in all. Each thread takes ELEMENTS of them.

struct Params {
    count: u32,
    stride: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> src: array<f32>;
@group(0) @binding(2) var<storage, read_write> dst: array<f32>;

const WORKGROUP = {{ WORKGROUP }}u;
const ELEMENTS = {{ ELEMENTS }}u;

// Loops are written out for this value.
const_assert ELEMENTS == {{ ELEMENTS }}u;

#include "../grid.wgsl"

fn load(index: u32) -> f32 {
    return src[min(index, params.count - 1u) * params.stride];
}

fn store(index: u32, value: f32) {
    if index < params.count {
        dst[index] = value;
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let first = group_index(grid) * WORKGROUP * ELEMENTS + thread;
    // All the loads come first, so that they are in flight together.
    {% for i in range(ELEMENTS) %}
    let value{{ i }} = load(first + {{ i }}u * WORKGROUP);
    {% endfor %}
    {% for i in range(ELEMENTS) %}
    store(first + {{ i }}u * WORKGROUP, value{{ i }});
    {% endfor %}
}
