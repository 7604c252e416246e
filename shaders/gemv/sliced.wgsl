// gemv: result = alpha A x + beta y, for column-major A. Needs no subgroups.
// A workgroup takes SPAN chunks of rows over one slice of the columns, so that even a few rows fill
// the device. With several slices, the first pass leaves a column of products for each, and a second
// pass of this shader adds those up.

#include "bindings.wgsl"

#include "constants.wgsl"
const SPAN = {{ SPAN }}u;
const_assert WORKGROUP == {{ WORKGROUP }}u && SPAN == {{ SPAN }}u;
const DEPTH = WORKGROUP / SPAN;
#include "batch.wgsl"
{% if not SHIP %}
// Only the launch reads these two as well.
const GROUPS = {{ GROUPS }}u;
const SLICED = true;
{% endif %}

#include "access.wgsl"

var<workgroup> shares: array<Chunk, WORKGROUP>;

fn term(row: u32, column: u32) -> Chunk {
    return load_a(min(row, params.m - 1u), column) * select(x[column], 1.0, params.sums_slices == 1u);
}

fn halve(thread: u32, distance: u32) {
    workgroupBarrier();
    if thread < distance {
        shares[thread] += shares[thread + distance];
    }
}

fn store_slice(slice: u32, row: u32, product: f32) {
    if params.slice_columns >= params.n {
        store(row, product);
    } else {
        result[slice * params.m + row] = product;
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let bands = (params.m + SPAN * VECTOR - 1u) / (SPAN * VECTOR);
    let slice = group_index(grid) / bands;
    let row = (group_index(grid) % bands * SPAN + thread % SPAN) * VECTOR;
    let first_column = slice * params.slice_columns;
    let end = min(first_column + params.slice_columns, params.n);

    var share = Chunk();
    var column = first_column + thread / SPAN;
    for (; column + (BATCH - 1u) * DEPTH < end; column += BATCH * DEPTH) {
        {% for i in range(BATCH) %}
        share += term(row, column + {{ i }}u * DEPTH);
        {% endfor %}
    }
    for (; column < end; column += DEPTH) {
        share += term(row, column);
    }

    shares[thread] = share;
    {% for distance in (512, 256, 128, 64, 32, 16, 8, 4) if SPAN <= distance < WORKGROUP %}
    halve(thread, {{ distance }}u);
    {% endfor %}
    if thread < SPAN && row < params.m && first_column < params.n {
        {% if VECTOR == 1 %}
        store_slice(slice, row, shares[thread]);
        {% else %}
        {% for i in range(VECTOR) %}
        store_slice(slice, row + {{ i }}u, shares[thread][{{ i }}]);
        {% endfor %}
        {% endif %}
    }
}
