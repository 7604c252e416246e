// Transposes a matrix of f32. Each thread turns a 4x4 block in its registers. Needs no subgroups.

#include "bindings.wgsl"

const WX = {{ WX }}u;
const WY = {{ WY }}u;
#include "tiles.wgsl"

#include "quads.wgsl"

@compute @workgroup_size(WX, WY)
fn main(grid: Grid, @builtin(local_invocation_id) local: vec3u) {
    let at = tile_origin(group_index(grid), 4u * vec2(WX, WY)) + 4u * local.xy;
    let columns = load_columns(at.y, at.x);
    store_quad(at.y, at.x, columns[0]);
    store_quad(at.y, at.x + 1u, columns[1]);
    store_quad(at.y, at.x + 2u, columns[2]);
    store_quad(at.y, at.x + 3u, columns[3]);
}
