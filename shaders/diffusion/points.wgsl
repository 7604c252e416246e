#include "advance.wgsl"

// A grid taller than 65,535 workgroups continues along z.
fn group_origin(grid: Grid, size: vec2u) -> vec2u {
    return vec2(grid.group.x, grid.group.z * grid.groups.y + grid.group.y) * size;
}

fn is_interior(x: u32, y: u32) -> bool {
    return x > 0u && x < params.nx - 1u && y > 0u && y < params.ny - 1u;
}
