// Transposes a matrix of f32. A square tile turns in workgroup memory, so that reads and writes both
// coalesce. Needs no subgroups.

#include "bindings.wgsl"

const TILE = {{ TILE }}u;
// One word of padding puts the elements of a column in different banks.
const PADDING = {{ PADDING }}u;
// The elements that each thread moves. Loops are written out for this value.
const ROWS = {{ ROWS }}u;
const_assert ROWS == {{ ROWS }}u;
const STEP = TILE / ROWS;
#include "tiles.wgsl"

#include "scalars.wgsl"

var<workgroup> tile: array<array<f32, TILE + PADDING>, TILE>;

@compute @workgroup_size(TILE, STEP)
fn main(grid: Grid, @builtin(local_invocation_id) local: vec3u) {
    let origin = tile_origin(group_index(grid), vec2(TILE));
    {% for i in range(ROWS) %}
    tile[local.y + {{ i }}u * STEP][local.x] = load(origin.y + local.y + {{ i }}u * STEP, origin.x + local.x);
    {% endfor %}
    workgroupBarrier();
    {% for i in range(ROWS) %}
    store(origin.y + local.x, origin.x + local.y + {{ i }}u * STEP, tile[local.x][local.y + {{ i }}u * STEP]);
    {% endfor %}
}
