// The 3-D Laplacian. Each thread walks along z, and keeps its z-neighbours in a sliding window of
// registers. Neighbours within the plane come straight from the buffer, and so mostly from the cache.

#include "bindings.wgsl"
#include "sliding_window.wgsl"

fn neighbour(origin: vec2u, cell: vec2u, z: u32, dx: i32, dy: i32) -> Chunk {
    let at = origin + cell + vec2u(vec2(dx, dy));
    return u[index(at.x, at.y, z)];
}

{% set is_staged = false %}
#include "walk.wgsl"
