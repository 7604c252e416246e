// gemv: result = alpha A x + beta y, with a subgroup for each ROWS rows. Needs subgroups, of any size.

#include "bindings.wgsl"
#include "../report_binding.wgsl"

#include "constants.wgsl"
#include "row_share.wgsl"

#include "../subgroup.wgsl"

fn store_sum(row: u32, share: f32, lane: u32) {
    let product = subgroupAdd(share);
    if lane == 0u {
        store(row, product);
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, subgroup: Subgroup, @builtin(subgroup_size) subgroup_size: u32) {
    #include "../report_size.wgsl"
    // The grid is sized for 32 lanes. With more, workgroups loop; with fewer, some have no work.
    let lanes = min(subgroup_size, WORKGROUP);
    let group_rows = WORKGROUP / lanes * ROWS;
    let grid_rows = grid.groups.x * grid.groups.y * group_rows;
    for (var start = group_index(grid) * group_rows; start < params.m; start += grid_rows) {
        let first_row = start + subgroup.id * ROWS;
        multiply_rows(first_row, subgroup.lane, lanes);
        {% for row in range(ROWS) %}
        store_sum(first_row + {{ row }}u, products[{{ row }}], subgroup.lane);
        {% endfor %}
    }
}
