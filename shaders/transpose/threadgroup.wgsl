// transpose/threadgroup: threads trade rows through workgroup memory. Needs no subgroups.

// With DIMS = 2, x runs along the rows of a band and y counts the bands.
const WIDTH = select(WORKGROUP, LANES, DIMS == 2u);

@compute @workgroup_size(WIDTH, WORKGROUP / WIDTH)
fn main(grid: Grid, @builtin(local_invocation_id) local: vec3u) {
    let thread = local.y * WIDTH + local.x;
    let first_row = (group_index(grid) * WORKGROUP + thread) * ROWS;
    load_rows(first_row);
    for (var i = 0u; i < params.repeats; i++) {
        rows[0] ^= i * salt(first_row);
        {% for distance in (16, 8, 4, 2, 1) if ROWS <= distance < BLOCK %}
        swap_through_memory(thread, {{ distance }}u);
        {% endfor %}
        swap_in_registers();
    }
    store_rows(first_row);
}
