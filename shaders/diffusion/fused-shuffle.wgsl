// Several explicit steps of 2-D heat diffusion in one dispatch. A workgroup walks down a strip of the
// grid. Each thread keeps two rows of every step in registers, and gets west and east from the
{% if WORKGROUP == 32 %}
// neighbouring lanes. Needs subgroups, of any size. It is made for 32 lanes or more, where the workgroup
// is one subgroup. With fewer it takes a slower walk, which has no shuffles.
{% else %}
// neighbouring lanes. Needs subgroups, of any size: their outermost points go through workgroup memory.
{% endif %}

#include "fused_bindings.wgsl"
#include "../report_binding.wgsl"

#include "strip.wgsl"

#include "../subgroup.wgsl"

struct Place {
    subgroup: Subgroup,
    // A subgroup that is wider than the workgroup has no thread in its later lanes.
    last_lane: u32,
}

{% if WORKGROUP == 32 %}
// Gives this thread's outermost points, and gets those next to them. What the lanes at the ends get is
// undefined, and stays in the halo.
fn exchange(place: Place, own: Sides) -> Sides {
    return Sides(subgroupShuffleUp(own.east, 1u), subgroupShuffleDown(own.west, 1u));
}
{% else %}
const MOST_SUBGROUPS = WORKGROUP / 4u;

// Exchanges take turns with two buffers. One barrier is then enough for each, as no subgroup can
// overwrite what a slower one has yet to read.
var<private> turn: u32;
var<workgroup> ends: array<array<Sides, MOST_SUBGROUPS>, 2>;

// Gives this thread's outermost points, and gets those next to them. What wraps around lands in the halo.
fn exchange(place: Place, own: Sides) -> Sides {
    var beside = Sides(subgroupShuffleUp(own.east, 1u), subgroupShuffleDown(own.west, 1u));
    let id = place.subgroup.id;
    let is_first = place.subgroup.lane == 0u;
    let is_last = place.subgroup.lane == place.last_lane;
    turn ^= 1u;
    if is_first { ends[turn][id].west = own.west; }
    if is_last { ends[turn][id].east = own.east; }
    workgroupBarrier();
    if is_first { beside.west = ends[turn][(id - 1u) % MOST_SUBGROUPS].east; }
    if is_last { beside.east = ends[turn][(id + 1u) % MOST_SUBGROUPS].west; }
    return beside;
}
{% endif %}

#include "walk.wgsl"
{% if WORKGROUP == 32 %}

#include "walk_narrow.wgsl"
{% endif %}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, subgroup: Subgroup, @builtin(subgroup_size) subgroup_size: u32) {
    #include "../report_size.wgsl"
    {% if WORKGROUP == 32 %}
    if subgroup_size < WORKGROUP {
        walk_narrow(grid, thread_index(subgroup, subgroup_size));
        return;
    }
    {% endif %}
    let place = Place(subgroup, min(subgroup_size, WORKGROUP) - 1u);
    walk(grid, thread_index(subgroup, subgroup_size), place);
}
