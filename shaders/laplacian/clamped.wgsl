// x counts chunks. Clamped into the grid, which takes care of a coordinate that wrapped below zero too.
fn index(x: u32, y: u32, z: u32) -> u32 {
    let row = params.nx / VECTOR;
    return min(z, params.nz - 1u) * (params.ny * row) + min(y, params.ny - 1u) * row + min(x, row - 1u);
}

#include "is_inside.wgsl"

fn store(x: u32, y: u32, z: u32, value: Chunk) {
    if !is_inside(y, params.ny) || !is_inside(z, params.nz) {
        return;
    }
    let first = x * VECTOR;
    if first >= RADIUS && first + VECTOR <= params.nx - RADIUS {
        f[index(x, y, z)] = value;
        return;
    }
    {% for lane in range(VECTOR) if VECTOR > 1 %}
    if is_inside(first + {{ lane }}u, params.nx) { f[index(x, y, z)][{{ lane }}] = value[{{ lane }}]; }
    {% endfor %}
}
