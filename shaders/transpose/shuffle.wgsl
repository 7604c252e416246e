// Transposes 32x32 bit matrices. Threads trade rows by subgroup shuffles, with no workgroup memory.
// Needs subgroups of at least {{ BLOCK // ROWS }} lanes. On narrower ones it is silently wrong.

#include "bindings.wgsl"
#include "../report_binding.wgsl"

#include "constants.wgsl"

#include "swap.wgsl"

#include "../subgroup.wgsl"

#include "swap_by_shuffle.wgsl"

fn transpose_rows(thread: u32) {
    {% for distance in (16, 8, 4, 2, 1) if ROWS <= distance < BLOCK %}
    swap_by_shuffle(thread, {{ distance }}u);
    {% endfor %}
    #include "short_swaps.wgsl"
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, subgroup: Subgroup, @builtin(subgroup_size) subgroup_size: u32) {
    #include "../report_size.wgsl"
    let thread = thread_index(subgroup, subgroup_size);
    let first_row = (group_index(grid) * WORKGROUP + thread) * ROWS;
    load_rows(first_row);
    {% set turn = "transpose_rows(thread);" %}
    #include "repeats.wgsl"
    store_rows(first_row);
}
