// One explicit step of 2-D heat diffusion, with a thread for each point and a check of the index at each
// access, as a language with checked arrays would compile it. The checks use the buffers' lengths, so
// none can be proved away.

#include "bindings.wgsl"

const WX = {{ WX }}u;
const WY = {{ WY }}u;

#include "points.wgsl"

@compute @workgroup_size(WX, WY)
fn main(grid: Grid, @builtin(local_invocation_id) local: vec3u) {
    let at = group_origin(grid, vec2(WX, WY)) + local.xy;
    if !is_interior(at.x, at.y) {
        return;
    }
    let i = at.y * params.nx + at.x;
    let length = arrayLength(&t);

    if i >= length { return; }
    let centre = t[i];
    if i - 1u >= length { return; }
    let west = t[i - 1u];
    if i + 1u >= length { return; }
    let east = t[i + 1u];
    if i - params.nx >= length { return; }
    let north = t[i - params.nx];
    if i + params.nx >= length { return; }
    let south = t[i + params.nx];
    if i >= arrayLength(&ci) { return; }
    let c = ci[i];
    if i >= arrayLength(&next) { return; }
    next[i] = advance(centre, west, east, north, south, c);
}
