// Transposes 32x32 bit matrices. Threads trade rows through workgroup memory over the long distances,
// and by shuffles over the short ones.
{% if SPLIT %}
// Needs subgroups of at least {{ BLOCK // ROWS // 2 ** SPLIT }} lanes. On narrower ones it is silently wrong.
{% else %}
// Needs subgroups, of any size.
{% endif %}

#include "bindings.wgsl"
#include "../report_binding.wgsl"

#include "constants.wgsl"
// The threads that share a block.
const LANES = BLOCK / ROWS;
// The distances that go through memory. With 0, it shuffles as far as its subgroups reach.
const SPLIT = {{ SPLIT }}u;

#include "swap.wgsl"

#include "../subgroup.wgsl"

#include "swap_by_shuffle.wgsl"

#include "swap_through_memory.wgsl"

fn swap(thread: u32, distance: u32, shuffled_lanes: u32) {
    if distance / ROWS < shuffled_lanes {
        swap_by_shuffle(thread, distance);
    } else {
        swap_through_memory(thread, distance);
    }
}

fn transpose_rows(thread: u32, shuffled_lanes: u32) {
    {% for distance in (16, 8, 4, 2, 1) if ROWS <= distance < BLOCK %}
    swap(thread, {{ distance }}u, shuffled_lanes);
    {% endfor %}
    #include "short_swaps.wgsl"
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, subgroup: Subgroup, @builtin(subgroup_size) subgroup_size: u32) {
    #include "../report_size.wgsl"
    let thread = thread_index(subgroup, subgroup_size);
    let first_row = (group_index(grid) * WORKGROUP + thread) * ROWS;
    let shuffled_lanes = select(LANES >> SPLIT, min(LANES / 2u, subgroup_size), SPLIT == 0u);
    load_rows(first_row);
    {% set turn = "transpose_rows(thread, shuffled_lanes);" %}
    #include "repeats.wgsl"
    store_rows(first_row);
}
