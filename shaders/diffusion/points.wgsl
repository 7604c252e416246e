// A grid taller than 65,535 workgroups continues along z.
fn group_origin(grid: Grid, size: vec2u) -> vec2u {
    return vec2(grid.group.x, grid.group.z * grid.groups.y + grid.group.y) * size;
}

fn is_interior(x: u32, y: u32) -> bool {
    return x > 0u && x < params.nx - 1u && y > 0u && y < params.ny - 1u;
}

// Clamped into the grid, which takes care of a coordinate that wrapped below zero too.
fn index(x: u32, y: u32) -> u32 {
    return min(y, params.ny - 1u) * params.nx + min(x, params.nx - 1u);
}

fn store(x: u32, y: u32, value: Real) {
    if is_interior(x, y) {
        next[y * params.nx + x] = value;
    }
}
