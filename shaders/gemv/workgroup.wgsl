// gemv: result = alpha A x + beta y, with a workgroup for each ROWS rows, which adds its shares in
// workgroup memory. Needs no subgroups.

#include "bindings.wgsl"

#include "constants.wgsl"
#include "row_share.wgsl"

// Row after row. FXC cannot compile an array of one array in workgroup memory.
var<workgroup> shares: array<f32, ROWS * WORKGROUP>;
const_assert WORKGROUP == {{ WORKGROUP }}u;

fn halve(thread: u32, distance: u32) {
    workgroupBarrier();
    if thread < distance {
        {% for row in range(ROWS) %}
        shares[{{ row }}u * WORKGROUP + thread] += shares[{{ row }}u * WORKGROUP + thread + distance];
        {% endfor %}
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let first_row = group_index(grid) * ROWS;
    multiply_rows(first_row, thread, WORKGROUP);
    {% for row in range(ROWS) %}
    shares[{{ row }}u * WORKGROUP + thread] = products[{{ row }}];
    {% endfor %}
    {% for distance in (512, 256, 128, 64, 32, 16, 8, 4, 2, 1) if distance < WORKGROUP %}
    halve(thread, {{ distance }}u);
    {% endfor %}
    workgroupBarrier();
    if thread < ROWS {
        store(first_row + thread, shares[thread * WORKGROUP]);
    }
}
