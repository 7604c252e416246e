const WORKGROUP = {{ WORKGROUP }}u;
// The quads that each thread holds. Loops are written out for this value.
const LOADS = {{ LOADS }}u;
const_assert LOADS == {{ LOADS }}u;
const TILE_QUADS = WORKGROUP * LOADS;

#include "../grid.wgsl"

// Zero past the end. It has no branch, so that a thread's loads are all in flight together.
fn load(quad: u32) -> vec4u {
    let values = src[min(quad, (params.n - 1u) / 4u)];
    return select(vec4u(), values, 4u * quad + vec4(0u, 1u, 2u, 3u) < vec4(params.n));
}

fn store(quad: u32, values: vec4u) {
    if quad < params.n / 4u {
        dst[quad] = values;
    } else if quad == params.n / 4u {
        let left = params.n % 4u;
        if left > 0u { dst[quad].x = values.x; }
        if left > 1u { dst[quad].y = values.y; }
        if left > 2u { dst[quad].z = values.z; }
    }
}

fn scan_quad(quad: vec4u) -> vec4u {
    let pair = quad.x + quad.y;
    return vec4(quad.x, pair, pair + quad.z, pair + quad.z + quad.w);
}
