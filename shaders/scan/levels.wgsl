#include "quads.wgsl"

fn thread_total(tile: u32, thread: u32) -> u32 {
    var sum = vec4u();
    {% for i in range(LOADS) %}
    sum += load(tile * TILE_QUADS + {{ i }}u * WORKGROUP + thread);
    {% endfor %}
    return dot(sum, vec4(1u));
}

// `main` takes the tiles last first, since those that `reduce` read last may still be in the cache.
fn backwards(group: u32) -> u32 {
    return params.tiles - 1u - group;
}

fn sum_before(tile: u32) -> u32 {
    if tile == 0u {
        return 0u;
    }
    return totals[tile - 1u];
}
