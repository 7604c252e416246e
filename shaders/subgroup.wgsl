// Drivers may choose a subgroup size for each pipeline, so the timed one reports its own.
// Drop this binding and its use in `enter` when you ship the shader.
@group(0) @binding(7) var<storage, read_write> subgroup_report: vec2u;

struct Subgroup {
    @builtin(subgroup_id) id: u32,
    @builtin(subgroup_invocation_id) lane: u32,
}

// Numbers the threads of a workgroup so that each subgroup holds a run of them, in lane order.
// WGSL promises no such thing of local_invocation_index.
fn enter(grid: Grid, subgroup: Subgroup, subgroup_size: u32) -> u32 {
    let thread = subgroup.id * subgroup_size + subgroup.lane;
    if all(grid.group == vec3u()) {
        let active_lanes = dot(countOneBits(subgroupBallot(true)), vec4(1u));
        if thread == 0u {
            subgroup_report = vec2(subgroup_size, active_lanes);
        }
    }
    return thread;
}
