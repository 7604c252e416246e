// Transposes 32x32 bit matrices. Each thread holds a whole matrix, so threads trade nothing.
// Needs no subgroups.

#include "bindings.wgsl"

#include "constants.wgsl"

#include "swap.wgsl"

fn transpose_rows() {
    #include "short_swaps.wgsl"
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let first_row = (group_index(grid) * WORKGROUP + thread) * ROWS;
    load_rows(first_row);
    {% set turn = "transpose_rows();" %}
    #include "repeats.wgsl"
    store_rows(first_row);
}
