// Transposing by block swaps. At each distance (16, 8, 4, 2, 1), every row pairs with the row that
// far away. The upper row of a pair keeps its low columns and the lower row its high ones, and
// they trade the rest. A thread holds consecutive rows, so short distances stay in its registers.

// `distance` ones, then as many zeros, repeated: 0x0000FFFF, 0x00FF00FF, ... 0x55555555.
fn low_columns(distance: u32) -> u32 {
    return 0xFFFFFFFFu / ((1u << distance) + 1u);
}

// One instruction on most GPUs.
fn blend(kept: u32, taken: u32, keep: u32) -> u32 {
    return (kept & keep) | (taken & ~keep);
}

// This thread's row after a swap with a row of another thread. A rotation moves the columns the
// right way for either side of the pair, so the two sides run the same instructions.
fn merge(own: u32, other: u32, thread: u32, distance: u32) -> u32 {
    let is_upper = (thread & (distance / ROWS)) == 0u;
    let keep = select(~low_columns(distance), low_columns(distance), is_upper);
    let turn = select(32u - distance, distance, is_upper);
    return blend(own, (other << turn) | (other >> (32u - turn)), keep);
}

fn swap_pair(upper: u32, distance: u32) {
    let a = rows[upper];
    let b = rows[upper + distance];
    rows[upper] = blend(a, b << distance, low_columns(distance));
    rows[upper + distance] = blend(b, a >> distance, ~low_columns(distance));
}

fn swap_in_registers() {
    {% for distance in (16, 8, 4, 2, 1) if distance < ROWS and distance < BLOCK %}
    {% for row in range(ROWS) if (row // distance) is even %}
    swap_pair({{ row }}u, {{ distance }}u);
    {% endfor %}
    {% endfor %}
}

{% set width = [ROWS, 4] | min %}
// Threads past the end load the last rows again rather than leave, since every thread has to
// reach the barriers and subgroup calls.
fn load_rows(first_row: u32) {
    let first = min(first_row, params.total_rows - ROWS) / {{ width }}u;
    {% for chunk in range(ROWS // width) %}
    let chunk{{ chunk }} = src[first + {{ chunk }}u];
    {% endfor %}
    {% for row in range(ROWS) %}
    rows[{{ row }}] = chunk{{ row // width }}{{ "." ~ "xyzw"[row % width] if width > 1 else "" }};
    {% endfor %}
}

fn store_rows(first_row: u32) {
    if first_row < params.total_rows {
        let first = first_row / {{ width }}u;
        {% for chunk in range(ROWS) | batch(width) %}
        dst[first + {{ loop.index0 }}u] = Chunk(rows[{{ chunk | join("], rows[") }}]);
        {% endfor %}
    }
}
