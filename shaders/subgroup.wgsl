struct Subgroup {
    @builtin(subgroup_id) id: u32,
    @builtin(subgroup_invocation_id) lane: u32,
}

// Numbers the threads of a workgroup so that each subgroup holds a run of them, in lane order.
// WGSL promises no such thing of local_invocation_index.
fn thread_index(subgroup: Subgroup, subgroup_size: u32) -> u32 {
    return subgroup.id * subgroup_size + subgroup.lane;
}
{% if not SHIP %}

fn report_size(grid: Grid, subgroup: Subgroup, subgroup_size: u32) {
    if all(grid.group == vec3u()) {
        let active_lanes = dot(countOneBits(subgroupBallot(true)), vec4(1u));
        if thread_index(subgroup, subgroup_size) == 0u {
            subgroup_report = vec2(subgroup_size, active_lanes);
        }
    }
}
{% endif %}
