// One explicit step of 2-D heat diffusion. Each thread takes some points of a column, and loads that
// column once.

#include "bindings.wgsl"

const WX = {{ WX }}u;
const WY = {{ WY }}u;
// The points of each thread, along y. Loops are written out for this value.
const ROWS = {{ ROWS }}u;
const_assert ROWS == {{ ROWS }}u;

#include "clamped.wgsl"

fn point(x: u32, y: u32, north: Real, centre: Real, south: Real) -> Real {
    return advance(centre, t[index(x - 1u, y)], t[index(x + 1u, y)], north, south, ci[index(x, y)]);
}

@compute @workgroup_size(WX, WY)
fn main(grid: Grid, @builtin(local_invocation_id) local: vec3u) {
    let origin = group_origin(grid, vec2(WX, WY * ROWS));
    let x = origin.x + local.x;
    let y = origin.y + local.y * ROWS;
    {% for i in range(ROWS + 2) %}
    let t{{ i }} = t[index(x, y + {{ i }}u - 1u)];
    {% endfor %}
    {% for i in range(ROWS) %}
    let next{{ i }} = point(x, y + {{ i }}u, t{{ i }}, t{{ i + 1 }}, t{{ i + 2 }});
    {% endfor %}
    {% for i in range(ROWS) %}
    store(x, y + {{ i }}u, next{{ i }});
    {% endfor %}
}
