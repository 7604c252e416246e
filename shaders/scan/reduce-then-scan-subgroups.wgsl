// The inclusive prefix sum of u32, by reduce-then-scan. Needs subgroups, of any size.
// `reduce` sums each tile, the same passes scan those totals, and `main` then scans each tile from
// the total before it. No workgroup waits for another, at the price of reading the data twice.

#include "bindings.wgsl"
#include "totals.wgsl"
#include "../report_binding.wgsl"

#include "levels.wgsl"

#include "tile_by_subgroups.wgsl"

@compute @workgroup_size(WORKGROUP)
fn reduce(grid: Grid, subgroup: Subgroup, @builtin(subgroup_size) subgroup_size: u32) {
    let tile = group_index(grid);
    if tile >= params.tiles {
        return;
    }
    let thread = thread_index(subgroup, subgroup_size);
    let lanes = min(subgroup_size, WORKGROUP);
    let sums = add_runs(subgroupAdd(thread_total(tile, thread)), subgroup, lanes);
    if thread == 0u {
        totals[tile] = sums.tile;
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, subgroup: Subgroup, @builtin(subgroup_size) subgroup_size: u32) {
    #include "../report_size.wgsl"
    if group_index(grid) >= params.tiles {
        return;
    }
    let tile = backwards(group_index(grid));
    let lanes = min(subgroup_size, WORKGROUP);
    let before = sum_before(tile);
    let sums = add_runs(scan_run(tile, subgroup, lanes), subgroup, lanes);
    store_tile(tile, subgroup, lanes, before + sums.before_run);
}
