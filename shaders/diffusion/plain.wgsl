// One explicit step of 2-D heat diffusion, with a thread for each point.

#include "bindings.wgsl"

const WX = {{ WX }}u;
const WY = {{ WY }}u;

#include "points.wgsl"

@compute @workgroup_size(WX, WY)
fn main(grid: Grid, @builtin(local_invocation_id) local: vec3u) {
    let at = group_origin(grid, vec2(WX, WY)) + local.xy;
    if is_interior(at.x, at.y) {
        let i = at.y * params.nx + at.x;
        next[i] = advance(t[i], t[i - 1u], t[i + 1u], t[i - params.nx], t[i + params.nx], ci[i]);
    }
}
