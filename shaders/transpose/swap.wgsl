// Transposing by block swaps. At each distance (16, 8, 4, 2, 1), every row pairs with the row that
// far away. The upper row of a pair keeps its low columns and the lower row its high ones, and
// they trade the rest. A thread holds consecutive rows, so short distances stay in its registers.

fn low_columns(distance: u32) -> u32 {
    let masks = array(params.low1, params.low2, params.low4, params.low8, params.low16);
    return masks[firstTrailingBit(distance)];
}

fn blend(kept: u32, taken: u32, keep: u32) -> u32 {
    return (kept & keep) | (taken & ~keep);
}

// This thread's row after a swap with a row of another thread. Both sides of the pair run the same
// instructions. The left shift is a product, which leaves the busier logic unit to the rest.
fn merge(own: u32, other: u32, thread: u32, distance: u32) -> u32 {
    let is_upper = (thread & (distance / ROWS)) == 0u;
    let keep = low_columns(distance) ^ select(~0u, 0u, is_upper);
    let moved = (other * select(1u, 1u << distance, is_upper)) >> select(distance, 0u, is_upper);
    return blend(own, moved, keep);
}

// What the lower row loses, the upper row gains. Taking that as a difference puts half of the
// work on the multiply-add unit.
fn swap_pair(upper: u32, distance: u32) {
    let lower = rows[upper + distance];
    let swapped = blend(rows[upper] >> distance, lower, low_columns(distance));
    rows[upper] += (lower - swapped) << distance;
    rows[upper + distance] = swapped;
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
