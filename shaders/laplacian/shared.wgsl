// The 3-D Laplacian. Each thread walks along z, and keeps its z-neighbours in a sliding window of
// registers. Neighbours within the plane come from a tile in workgroup memory.

#include "bindings.wgsl"
const_assert WX == {{ WX }}u && WY == {{ WY }}u;
#include "sliding_window.wgsl"

// The chunks that the stencil reaches to either side.
const SIDE = (RADIUS + VECTOR - 1u) / VECTOR;
const HEIGHT = WY * ROWS;
const ROW_CELLS = 2u * RADIUS * WX;
const HALO_CELLS = ROW_CELLS + 2u * SIDE * HEIGHT;

var<workgroup> tile: array<array<Chunk, WX + 2u * SIDE>, HEIGHT + 2u * RADIUS>;

// Numbers the halo: the rows above and below first, then the columns on either side.
fn halo_place(number: u32) -> vec2u {
    if number < ROW_CELLS {
        let row = number / WX;
        return vec2(SIDE + number % WX, select(row + HEIGHT, row, row < RADIUS));
    }
    let column = (number - ROW_CELLS) % (2u * SIDE);
    return vec2(select(column + WX, column, column < SIDE), RADIUS + (number - ROW_CELLS) / (2u * SIDE));
}

// Threads post their own points from their windows, and load only the halo.
{% set halo = range(0, 2 * RADIUS * WX + 2 * side * WY * ROWS, WX * WY) %}
fn stage_plane(origin: vec2u, cell: vec2u, z: u32) {
    let thread = cell.y / ROWS * WX + cell.x;
    let corner = origin - vec2(SIDE, RADIUS);
    {% for first in halo %}
    let place{{ first }} = halo_place(min({{ first }}u + thread, HALO_CELLS - 1u));
    let halo{{ first }} = u[index(corner.x + place{{ first }}.x, corner.y + place{{ first }}.y, z)];
    {% endfor %}
    workgroupBarrier();
    {% for row in range(ROWS) %}
    tile[cell.y + {{ row }}u + RADIUS][cell.x + SIDE] = window[{{ row }}][RADIUS];
    {% endfor %}
    {% for first in halo %}
    if {{ first }}u + thread < HALO_CELLS { tile[place{{ first }}.y][place{{ first }}.x] = halo{{ first }}; }
    {% endfor %}
    workgroupBarrier();
}

fn neighbour(origin: vec2u, cell: vec2u, z: u32, dx: i32, dy: i32) -> Chunk {
    return tile[i32(cell.y + RADIUS) + dy][i32(cell.x + SIDE) + dx];
}

{% set is_staged = true %}
#include "walk.wgsl"
