// Transposes 32x32 bit matrices. Threads trade rows through workgroup memory. Needs no subgroups.

#include "bindings.wgsl"

#include "constants.wgsl"
// With 2 dimensions, x runs along the threads that share a block, and y counts the blocks.
const DIMS = {{ DIMS }}u;
const WIDTH = select(WORKGROUP, BLOCK / ROWS, DIMS == 2u);

#include "swap.wgsl"

#include "swap_through_memory.wgsl"

fn transpose_rows(thread: u32) {
    {% for distance in (16, 8, 4, 2, 1) if ROWS <= distance < BLOCK %}
    swap_through_memory(thread, {{ distance }}u);
    {% endfor %}
    #include "short_swaps.wgsl"
}

@compute @workgroup_size(WIDTH, WORKGROUP / WIDTH)
fn main(grid: Grid, @builtin(local_invocation_id) local: vec3u) {
    let thread = local.y * WIDTH + local.x;
    let first_row = (group_index(grid) * WORKGROUP + thread) * ROWS;
    load_rows(first_row);
    {% set turn = "transpose_rows(thread);" %}
    #include "repeats.wgsl"
    store_rows(first_row);
}
