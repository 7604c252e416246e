// transpose/shuffle: threads trade rows by subgroup shuffles, with no workgroup memory.
// Needs a subgroup of at least LANES lanes. On a narrower one it is silently wrong.

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, subgroup: Subgroup, @builtin(subgroup_size) subgroup_size: u32) {
    let thread = enter(grid, subgroup, subgroup_size);
    let first_row = (group_index(grid) * WORKGROUP + thread) * ROWS;
    load_rows(first_row);
    for (var i = 0u; i < params.repeats; i++) {
        rows[0] ^= i * salt(first_row);
        {% for distance in (16, 8, 4, 2, 1) if ROWS <= distance < BLOCK %}
        swap_by_shuffle(thread, {{ distance }}u);
        {% endfor %}
        swap_in_registers();
    }
    store_rows(first_row);
}
