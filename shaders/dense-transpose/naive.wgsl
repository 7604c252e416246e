// Transposes a matrix of f32. Each thread moves one element, so reads coalesce and writes do not.

#include "bindings.wgsl"

const WX = {{ WX }}u;
const WY = {{ WY }}u;
#include "tiles.wgsl"

#include "scalars.wgsl"

@compute @workgroup_size(WX, WY)
fn main(grid: Grid, @builtin(local_invocation_id) local: vec3u) {
    let at = tile_origin(group_index(grid), vec2(WX, WY)) + local.xy;
    store(at.y, at.x, load(at.y, at.x));
}
