#include "../subgroup.wgsl"

// Sized for the narrowest subgroups, of 4 lanes.
var<workgroup> subgroup_sums: array<f32, WORKGROUP / 4u>;

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, subgroup: Subgroup, @builtin(subgroup_size) subgroup_size: u32) {
    #include "../report_size.wgsl"
    let group = group_index(grid);
    let thread = thread_index(subgroup, subgroup_size);
    let lanes = min(subgroup_size, WORKGROUP);

    let sum = sum_lanes(thread_sum(group, thread), lanes);
    if subgroup.lane == 0u {
        subgroup_sums[subgroup.id] = sum;
    }
    workgroupBarrier();

    // There can be more subgroups than a subgroup has lanes.
    var share = 0.0;
    if subgroup.id == 0u {
        for (var i = subgroup.lane; i < WORKGROUP / lanes; i += lanes) {
            share += subgroup_sums[i];
        }
    }
    store(group, thread, sum_lanes(share, lanes));
}
