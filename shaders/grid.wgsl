// A grid holds 65,535 workgroups a side, so a longer one is folded into two dimensions.
// The fold rounds up: the last few workgroups may have nothing to do.
struct Grid {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
}

fn group_index(grid: Grid) -> u32 {
    return grid.group.y * grid.groups.x + grid.group.x;
}
