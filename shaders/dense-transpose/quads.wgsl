{% if Chunk == "f32" %}
#include "scalars.wgsl"

// An extent is no multiple of 4, so rows do not start on a vector, and quads move one by one.
fn load_quad(row: u32, column: u32) -> vec4f {
    return vec4(load(row, column), load(row, column + 1u), load(row, column + 2u), load(row, column + 3u));
}

fn store_quad(row: u32, column: u32, quad: vec4f) {
    store(row, column, quad.x);
    store(row + 1u, column, quad.y);
    store(row + 2u, column, quad.z);
    store(row + 3u, column, quad.w);
}
{% else %}
// Both extents must be multiples of 4. Reads clamp and writes are guarded.
fn load_quad(row: u32, column: u32) -> vec4f {
    return src[(min(row, params.height - 1u) * params.width + min(column, params.width - 4u)) / 4u];
}

// Puts four elements of a column of `src` in their place in `dst`.
fn store_quad(row: u32, column: u32, quad: vec4f) {
    if row < params.height && column < params.width {
        dst[(column * params.height + row) / 4u] = quad;
    }
}
{% endif %}

// The columns of the 4x4 block of `src` that starts here.
fn load_columns(row: u32, column: u32) -> mat4x4f {
    return transpose(mat4x4f(
        load_quad(row, column),
        load_quad(row + 1u, column),
        load_quad(row + 2u, column),
        load_quad(row + 3u, column),
    ));
}
