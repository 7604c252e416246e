// laplacian/tile-x, /tile-y, /tile-z and /tile-yz: each thread computes TX by TY by TZ points.

@compute @workgroup_size(WX, WY)
fn main(@builtin(global_invocation_id) tile: vec3u) {
    compute_tile(tile.x * TX, tile.y * TY, tile.z * TZ);
}
