// The 3-D Laplacian. Each thread computes a tile of points in its registers.

#include "bindings.wgsl"
#include "register_tile.wgsl"

@compute @workgroup_size(WX, WY)
fn main(@builtin(global_invocation_id) tile: vec3u) {
    compute_tile(tile.x * TX, tile.y * TY, tile.z * TZ);
}
