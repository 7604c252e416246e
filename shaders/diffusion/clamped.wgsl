#include "points.wgsl"

// Clamped into the grid, which takes care of a coordinate that wrapped below zero too.
fn index(x: u32, y: u32) -> u32 {
    return min(y, params.ny - 1u) * params.nx + min(x, params.nx - 1u);
}

fn store(x: u32, y: u32, value: Real) {
    if is_interior(x, y) {
        next[y * params.nx + x] = value;
    }
}
