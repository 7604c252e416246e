// dense-transpose/tile, /padded and /rows: a tile turns in workgroup memory, so that reads and
// writes both coalesce. Each thread moves ROWS elements.

// One word of padding puts the elements of a column in different banks.
var<workgroup> tile: array<array<f32, TILE + PADDING>, TILE>;

const_assert ROWS == {{ ROWS }}u;
const STEP = TILE / ROWS;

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
