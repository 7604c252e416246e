// Transposes a matrix of f32 through a tile in workgroup memory. Needs no subgroups.
// It is right for any shape, and the tile is fitted to one: it spans the whole of a short side, so
// that no thread idles and the short rows join into one long run of addresses.

#include "bindings.wgsl"

const WORKGROUP = {{ WORKGROUP }}u;
{% if not SHIP %}
// The elements to aim for in each thread. Only the launch reads this.
const ELEMENTS = {{ ELEMENTS }}u;
{% endif %}
const TILE_HEIGHT = {{ TILE_HEIGHT }}u;
const TILE_WIDTH = {{ TILE_WIDTH }}u;
// A store that fills part of a cache sector is slow. So each column of a tile moves up, by fewer than
// LEAD rows, until it starts a sector of `dst`. 0 leaves them where they are.
const LEAD = {{ LEAD }}u;
const LOADED_HEIGHT = LEAD + TILE_HEIGHT;
// Loops are written out for these values.
const_assert WORKGROUP == {{ WORKGROUP }}u && LEAD == {{ LEAD }}u;
const_assert TILE_HEIGHT == {{ TILE_HEIGHT }}u && TILE_WIDTH == {{ TILE_WIDTH }}u;
#include "tiles.wgsl"

#include "scalars.wgsl"

// Lines run along the tile's shorter side. An odd pitch puts neighbouring lines in different banks.
const PITCH = min(LOADED_HEIGHT, TILE_WIDTH) | 1u;
var<workgroup> tile: array<f32, PITCH * max(LOADED_HEIGHT, TILE_WIDTH)>;

fn place(row: u32, column: u32) -> u32 {
    return select(row * PITCH + column, column * PITCH + row, LOADED_HEIGHT < TILE_WIDTH);
}

// These two number the cells in the order of `src`.
fn load_cell(origin: vec2u, cell: u32) -> f32 {
    let inside = min(cell, LOADED_HEIGHT * TILE_WIDTH - 1u);
    return load(origin.y + inside / TILE_WIDTH, origin.x + inside % TILE_WIDTH);
}

fn post_cell(cell: u32, value: f32) {
    if cell < LOADED_HEIGHT * TILE_WIDTH {
        tile[place(cell / TILE_WIDTH, cell % TILE_WIDTH)] = value;
    }
}

// This one numbers them in the order of `dst`.
fn store_cell(origin: vec2u, cell: u32) {
    let column = cell / TILE_HEIGHT;
    let row = LEAD + cell % TILE_HEIGHT - (origin.x + column) * params.height % max(LEAD, 1u);
    if cell < TILE_HEIGHT * TILE_WIDTH {
        store(origin.y + row, origin.x + column, tile[place(row, column)]);
    }
}

{% set firsts = range(0, (LEAD + TILE_HEIGHT) * TILE_WIDTH, WORKGROUP) %}
@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) index: u32) {
    // This changes nothing, but tells the compiler which of the cells need no guard.
    let thread = index % WORKGROUP;
    // Rows above the first wrap round, and so count as past the end.
    let origin = tile_origin(group_index(grid), vec2(TILE_WIDTH, TILE_HEIGHT)) - vec2(0u, LEAD);
    {% for first in firsts %}
    let value{{ loop.index0 }} = load_cell(origin, {{ first }}u + thread);
    {% endfor %}
    {% for first in firsts %}
    post_cell({{ first }}u + thread, value{{ loop.index0 }});
    {% endfor %}
    workgroupBarrier();
    {% for first in range(0, TILE_HEIGHT * TILE_WIDTH, WORKGROUP) %}
    store_cell(origin, {{ first }}u + thread);
    {% endfor %}
}
