// x counts chunks. Clamped into the grid, which takes care of a coordinate that wrapped below zero too.
fn index(x: u32, y: u32, z: u32) -> u32 {
    let row = params.nx / VECTOR;
    return min(z, params.nz - 1u) * (params.ny * row) + min(y, params.ny - 1u) * row + min(x, row - 1u);
}

#include "is_inside.wgsl"

{% if VECTOR > 1 %}
// For a chunk that the border cuts through, which starts at x = `first`.
fn store_points(i: u32, first: u32, value: Chunk) {
    {% for lane in "xyzw"[:VECTOR] %}
    if is_inside(first + {{ loop.index0 }}u, params.nx) { f[i].{{ lane }} = value.{{ lane }}; }
    {% endfor %}
}

{% endif %}
fn store(x: u32, y: u32, z: u32, value: Chunk) {
    if !is_inside(y, params.ny) || !is_inside(z, params.nz) {
        return;
    }
    {% if VECTOR == 1 %}
    {# With is_inside here, NVIDIA's compiler makes long tiles up to 10% slower. #}
    if x >= RADIUS && x + 1u <= params.nx - RADIUS {
        f[index(x, y, z)] = value;
    }
    {% else %}
    let first = x * VECTOR;
    if first >= RADIUS && first + VECTOR <= params.nx - RADIUS {
        f[index(x, y, z)] = value;
    } else {
        store_points(index(x, y, z), first, value);
    }
    {% endif %}
}
