// One explicit step of 2-D heat diffusion. Each thread takes one vector of points. It treats the grid as
// one long row, so that its vectors are aligned whatever nx is. The arrays are padded to whole vectors.

#include "bindings.wgsl"
// `t` again, for single elements.
@group(0) @binding(4) var<storage, read> t_points: array<Real>;

const WORKGROUP = {{ WORKGROUP }}u;
// The points in a vector.
const WIDTH = {{ WIDTH }}u;
// This must be nx % WIDTH.
const SKEW = {{ SKEW }}u;
// The swizzles are written out for these values.
const_assert WIDTH == {{ WIDTH }}u && SKEW == {{ SKEW }}u;

#include "advance.wgsl"

// Clamped into the grid, which takes care of an index that wrapped below zero too.
fn load(chunk: u32) -> Chunk {
    return t[min(chunk, (params.nx * params.ny - 1u) / WIDTH)];
}

fn is_interior(point: u32) -> bool {
    let x = point % params.nx;
    return x > 0u && x < params.nx - 1u && point > params.nx && point < params.nx * (params.ny - 1u);
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    {% set lanes = "xyzw"[:WIDTH] %}
    let chunk = group_index(grid) * WORKGROUP + thread;
    let points = params.nx * params.ny;
    if chunk * WIDTH >= points {
        return;
    }
    let first = chunk * WIDTH;
    let centre = t[chunk];
    let west = Chunk(t_points[max(first, 1u) - 1u], centre.{{ lanes[:-1] }});
    let east = Chunk(centre.{{ lanes[1:] }}, t_points[min(first + WIDTH, points - 1u)]);
    let above = chunk - params.nx / WIDTH;
    let below = chunk + params.nx / WIDTH;
    {% if SKEW %}
    let north = Chunk(load(above - 1u).{{ lanes[-SKEW:] }}, load(above).{{ lanes[:-SKEW] }});
    let south = Chunk(load(below).{{ lanes[SKEW:] }}, load(below + 1u).{{ lanes[:SKEW] }});
    {% else %}
    let north = load(above);
    let south = load(below);
    {% endif %}
    let value = advance(centre, west, east, north, south, ci[chunk]);

    let x = first % params.nx;
    if x > 0u && x + WIDTH < params.nx && first > params.nx && first < points - params.nx {
        next[chunk] = value;
    } else {
        {% for lane in lanes %}
        if is_interior(first + {{ loop.index0 }}u) { next[chunk].{{ lane }} = value.{{ lane }}; }
        {% endfor %}
    }
}
