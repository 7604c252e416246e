// Transposes a matrix of f32. Lanes turn a square tile by shuffles, with no workgroup memory: each
// starts with a column and ends with a row.
// Needs subgroups of at least {{ LANES }} lanes. On narrower ones it is silently wrong.

#include "bindings.wgsl"
#include "../report_binding.wgsl"

const WORKGROUP = {{ WORKGROUP }}u;
// The side of a tile, and the lanes that share it. Loops are written out for this value.
const LANES = {{ LANES }}u;
const_assert LANES == {{ LANES }}u;
#include "tiles.wgsl"

#include "../subgroup.wgsl"

#include "scalars.wgsl"

var<private> held: array<f32, LANES>;

// Two lanes hold a 2x2 block, and trade the elements off its diagonal.
fn swap(lane: u32, upper: u32, distance: u32) {
    let is_left = (lane & distance) == 0u;
    let lower = upper + distance;
    let received = subgroupShuffleXor(select(held[upper], held[lower], is_left), distance);
    held[upper] = select(received, held[upper], is_left);
    held[lower] = select(held[lower], received, is_left);
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, subgroup: Subgroup, @builtin(subgroup_size) subgroup_size: u32) {
    #include "../report_size.wgsl"
    let thread = group_index(grid) * WORKGROUP + thread_index(subgroup, subgroup_size);
    let origin = tile_origin(thread / LANES, vec2(LANES));
    let lane = thread % LANES;
    {% for i in range(LANES) %}
    held[{{ i }}] = load(origin.y + {{ i }}u, origin.x + lane);
    {% endfor %}
    {% for distance in (16, 8, 4, 2, 1) if distance < LANES %}
    {% for i in range(LANES) if (i // distance) is even %}
    swap(lane, {{ i }}u, {{ distance }}u);
    {% endfor %}
    {% endfor %}
    {% for i in range(LANES) %}
    store(origin.y + lane, origin.x + {{ i }}u, held[{{ i }}]);
    {% endfor %}
}
