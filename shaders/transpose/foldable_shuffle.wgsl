// transpose-foldable/shuffle: how NOT to time a kernel. Each repeat starts again from the input,
// so only the last one shows in the output, and a compiler is free to drop the others.

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, subgroup: Subgroup, @builtin(subgroup_size) subgroup_size: u32) {
    let thread = enter(grid, subgroup, subgroup_size);
    let first_row = (group_index(grid) * WORKGROUP + thread) * ROWS;
    load_rows(first_row);
    let input = rows;
    for (var i = 0u; i < params.repeats; i++) {
        rows = input;
        {% for distance in (16, 8, 4, 2, 1) if ROWS <= distance < BLOCK %}
        swap_by_shuffle(thread, {{ distance }}u);
        {% endfor %}
        swap_in_registers();
    }
    store_rows(first_row);
}
