// gemv: result = alpha A x + beta y, with a thread for each row. Its loads coalesce only if A is
// column-major.

#include "bindings.wgsl"

#include "constants.wgsl"

#include "access.wgsl"

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let row = group_index(grid) * WORKGROUP + thread;
    if row >= params.m {
        return;
    }
    var product = 0.0;
    for (var column = 0u; column < params.n; column++) {
        product += load_a(row, column) * x[column];
    }
    store(row, product);
}
