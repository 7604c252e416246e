// dense-transpose/naive: each thread moves one element. Reads coalesce and writes do not.

@compute @workgroup_size(WX, WY)
fn main(grid: Grid, @builtin(local_invocation_id) local: vec3u) {
    let at = tile_origin(group_index(grid), vec2(WX, WY)) + local.xy;
    store(at.y, at.x, load(at.y, at.x));
}
