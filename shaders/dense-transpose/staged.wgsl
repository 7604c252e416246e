// Transposes a matrix of f32. 4x4 blocks turn in registers, then change hands in workgroup memory,
// so that reads and writes are both long runs of vectors. Needs no subgroups.

#include "bindings.wgsl"

const WX = {{ WX }}u;
const WY = {{ WY }}u;
#include "tiles.wgsl"

#include "quads.wgsl"

// Indexed by a block's own column, then the block's column and row. The padding spreads the banks.
var<workgroup> quads: array<array<array<vec4f, WY + 1u>, WX>, 4>;

@compute @workgroup_size(WX * WY)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let origin = tile_origin(group_index(grid), 4u * vec2(WX, WY));

    let across = vec2(thread % WX, thread / WX);
    let columns = load_columns(origin.y + 4u * across.y, origin.x + 4u * across.x);
    quads[0][across.x][across.y] = columns[0];
    quads[1][across.x][across.y] = columns[1];
    quads[2][across.x][across.y] = columns[2];
    quads[3][across.x][across.y] = columns[3];
    workgroupBarrier();

    let down = vec2(thread / WY, thread % WY);
    let at = origin + 4u * down;
    store_quad(at.y, at.x, quads[0][down.x][down.y]);
    store_quad(at.y, at.x + 1u, quads[1][down.x][down.y]);
    store_quad(at.y, at.x + 2u, quads[2][down.x][down.y]);
    store_quad(at.y, at.x + 3u, quads[3][down.x][down.y]);
}
