// One explicit step of 2-D heat diffusion. Each thread takes some points of a column, and gets west and
// east from the neighbouring lanes. Needs subgroups, of any size.

#include "bindings.wgsl"
#include "../report_binding.wgsl"

const WORKGROUP = {{ WORKGROUP }}u;
// The points of each thread, along y. Loops are written out for this value.
const ROWS = {{ ROWS }}u;
const_assert ROWS == {{ ROWS }}u;

#include "clamped.wgsl"

#include "../subgroup.wgsl"

fn point(north: Real, centre: Real, south: Real, c: Real, outside: Real, is_edge: vec2<bool>) -> Real {
    let west = select(subgroupShuffleUp(centre, 1u), outside, is_edge.x);
    let east = select(subgroupShuffleDown(centre, 1u), outside, is_edge.y);
    return advance(centre, west, east, north, south, c);
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, subgroup: Subgroup, @builtin(subgroup_size) subgroup_size: u32) {
    #include "../report_size.wgsl"
    let origin = group_origin(grid, vec2(WORKGROUP, ROWS));
    let x = origin.x + thread_index(subgroup, subgroup_size);
    let y = origin.y;
    let is_edge = vec2(subgroup.lane == 0u, subgroup.lane == min(subgroup_size, WORKGROUP) - 1u);
    {% for i in range(ROWS + 2) %}
    let t{{ i }} = t[index(x, y + {{ i }}u - 1u)];
    {% endfor %}
    {% for i in range(ROWS) %}
    let c{{ i }} = ci[index(x, y + {{ i }}u)];
    {% endfor %}
    // The first and the last lane have a neighbour outside the subgroup, which they load.
    var outside: array<Real, ROWS>;
    if any(is_edge) {
        let outside_x = select(x + 1u, x - 1u, is_edge.x);
        {% for i in range(ROWS) %}
        outside[{{ i }}] = t[index(outside_x, y + {{ i }}u)];
        {% endfor %}
    }
    {% for i in range(ROWS) %}
    store(x, y + {{ i }}u, point(t{{ i }}, t{{ i + 1 }}, t{{ i + 2 }}, c{{ i }}, outside[{{ i }}], is_edge));
    {% endfor %}
}
