// diffusion/plain: a thread for each point.

@compute @workgroup_size(WX, WY)
fn main(grid: Grid, @builtin(local_invocation_id) local: vec3u) {
    let at = group_origin(grid, vec2(WX, WY)) + local.xy;
    if is_interior(at.x, at.y) {
        let i = at.y * params.nx + at.x;
        next[i] = advance(t[i], t[i - 1u], t[i + 1u], t[i - params.nx], t[i + params.nx], ci[i]);
    }
}
