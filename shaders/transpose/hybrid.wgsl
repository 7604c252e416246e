// transpose/hybrid: the SPLIT longest distances go through workgroup memory and the rest by
// shuffles. With SPLIT = 0, it shuffles as far as the subgroup that it finds at run time reaches.

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, subgroup: Subgroup, @builtin(subgroup_size) subgroup_size: u32) {
    let thread = enter(grid, subgroup, subgroup_size);
    let first_row = (group_index(grid) * WORKGROUP + thread) * ROWS;
    let shuffled_lanes = select(LANES >> SPLIT, min(LANES / 2u, subgroup_size), SPLIT == 0u);
    load_rows(first_row);
    for (var i = 0u; i < params.repeats; i++) {
        rows[0] ^= i * salt(first_row);
        {% for distance in (16, 8, 4, 2, 1) if ROWS <= distance < BLOCK %}
        swap(thread, {{ distance }}u, shuffled_lanes);
        {% endfor %}
        swap_in_registers();
    }
    store_rows(first_row);
}

fn swap(thread: u32, distance: u32, shuffled_lanes: u32) {
    if distance / ROWS < shuffled_lanes {
        swap_by_shuffle(thread, distance);
    } else {
        swap_through_memory(thread, distance);
    }
}
