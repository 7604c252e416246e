// One explicit step of 2-D heat diffusion. A workgroup stages its points and their halo in workgroup
// memory.

#include "bindings.wgsl"

const WX = {{ WX }}u;
const WY = {{ WY }}u;
// The points of each thread, along y.
const ROWS = {{ ROWS }}u;

// Loops are written out for these values.
const_assert WX == {{ WX }}u && WY == {{ WY }}u && ROWS == {{ ROWS }}u;

const HEIGHT = WY * ROWS;
const PITCH = WX + 2u;
const CELLS = PITCH * (HEIGHT + 2u);

#include "clamped.wgsl"

var<workgroup> tile: array<Real, CELLS>;

fn load_cell(origin: vec2u, cell: u32) -> Real {
    let inside = min(cell, CELLS - 1u);
    return t[index(origin.x + inside % PITCH - 1u, origin.y + inside / PITCH - 1u)];
}

fn point(origin: vec2u, x: u32, y: u32, c: Real) {
    let i = (y + 1u) * PITCH + x + 1u;
    let value = advance(tile[i], tile[i - 1u], tile[i + 1u], tile[i - PITCH], tile[i + PITCH], c);
    store(origin.x + x, origin.y + y, value);
}

@compute @workgroup_size(WX, WY)
fn main(grid: Grid, @builtin(local_invocation_id) local: vec3u) {
    let origin = group_origin(grid, vec2(WX, HEIGHT));
    let thread = local.y * WX + local.x;
    {% set cells = range(0, (WX + 2) * (WY * ROWS + 2), WX * WY) %}
    {% for first in cells %}
    let cell{{ first }} = load_cell(origin, {{ first }}u + thread);
    {% endfor %}
    {% for i in range(ROWS) %}
    let c{{ i }} = ci[index(origin.x + local.x, origin.y + local.y * ROWS + {{ i }}u)];
    {% endfor %}
    {% for first in cells %}
    if {{ first }}u + thread < CELLS { tile[{{ first }}u + thread] = cell{{ first }}; }
    {% endfor %}
    workgroupBarrier();
    {% for i in range(ROWS) %}
    point(origin, local.x, local.y * ROWS + {{ i }}u, c{{ i }});
    {% endfor %}
}
