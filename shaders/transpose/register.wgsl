// transpose/register: each thread holds a whole matrix, so threads trade nothing.

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let first_row = (group_index(grid) * WORKGROUP + thread) * ROWS;
    load_rows(first_row);
    for (var i = 0u; i < params.repeats; i++) {
        rows[0] ^= i * salt(first_row);
        swap_in_registers();
    }
    store_rows(first_row);
}
