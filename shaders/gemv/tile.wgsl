// gemv: result = alpha A x + beta y, with a thread for each row. A comes through workgroup memory, so
// that its loads coalesce. Needs no subgroups.

#include "bindings.wgsl"

#include "constants.wgsl"
// A tile is WORKGROUP rows by TILE runs of WIDTH elements. Loops are written out for these values.
const TILE = {{ TILE }}u;
const WIDTH = {{ WIDTH }}u;
const_assert TILE == {{ TILE }}u && WIDTH == {{ WIDTH }}u;
const COLUMNS = TILE * WIDTH;

#include "access.wgsl"

// An odd pitch puts the threads' rows in different banks.
var<workgroup> a_tile: array<array<f32, (COLUMNS | 1u)>, WORKGROUP>;
var<workgroup> x_tile: array<f32, COLUMNS>;

fn stage_chunk(first_row: u32, first_column: u32, row: u32, column: u32) {
    let chunk = load_a(min(first_row + row, params.m - 1u), min(first_column + column, params.n - 1u));
    {% for i in range(VECTOR) %}
    {% if VECTOR == 1 %}
    a_tile[row][column] = chunk;
    {% elif ROW_MAJOR %}
    a_tile[row][column + {{ i }}u] = chunk[{{ i }}];
    {% else %}
    a_tile[row + {{ i }}u][column] = chunk[{{ i }}];
    {% endif %}
    {% endfor %}
}

// Neighbouring runs are neighbours in memory, whichever the layout.
fn stage_run(first_row: u32, first_column: u32, run: u32) {
    let start = run * WIDTH;
    {% for offset in range(0, WIDTH, VECTOR) %}
    {% if ROW_MAJOR %}
    stage_chunk(first_row, first_column, start / COLUMNS, start % COLUMNS + {{ offset }}u);
    {% else %}
    stage_chunk(first_row, first_column, start % WORKGROUP + {{ offset }}u, start / WORKGROUP);
    {% endif %}
    {% endfor %}
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let first_row = group_index(grid) * WORKGROUP;
    var product = 0.0;
    for (var first_column = 0u; first_column < params.n; first_column += COLUMNS) {
        // The workgroup can be wider than the tile, or narrower. Zeros cancel the columns past n.
        for (var i = thread; i < COLUMNS; i += WORKGROUP) {
            let column = first_column + i;
            x_tile[i] = select(0.0, x[min(column, params.n - 1u)], column < params.n);
        }
        {% for i in range(TILE) %}
        stage_run(first_row, first_column, {{ i }}u * WORKGROUP + thread);
        {% endfor %}
        workgroupBarrier();
        {% for i in range(TILE * WIDTH) %}
        product += a_tile[thread][{{ i }}] * x_tile[{{ i }}];
        {% endfor %}
        workgroupBarrier();
    }
    store(first_row + thread, product);
}
