// transpose-foldable/register: the same mistake with no subgroup call in the loop. Compilers are
// wary of moving those, and bolder with plain arithmetic.

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let first_row = (group_index(grid) * WORKGROUP + thread) * ROWS;
    load_rows(first_row);
    let input = rows;
    for (var i = 0u; i < params.repeats; i++) {
        rows = input;
        swap_in_registers();
    }
    store_rows(first_row);
}
