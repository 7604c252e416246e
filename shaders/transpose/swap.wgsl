#include "rows.wgsl"

// Threads past the end load the last rows again rather than leave, since every thread has to
// reach the barriers and subgroup calls.
{% set width = [ROWS, 4] | min %}
fn load_rows(first_row: u32) {
    {% if ROWS == 1 %}
    rows[0] = src[min(first_row, params.total_rows - 1u)];
    {% else %}
    let first = min(first_row, params.total_rows - ROWS) / {{ width }}u;
    {% for chunk in range(ROWS // width) %}
    let chunk{{ chunk }} = src[first + {{ chunk }}u];
    {% endfor %}
    {% for row in range(ROWS) %}
    rows[{{ row }}] = chunk{{ row // width }}[{{ row % width }}];
    {% endfor %}
    {% endif %}
}

fn store_rows(first_row: u32) {
    if first_row < params.total_rows {
        {% for row in range(0, ROWS, width) %}
        {% if width == 1 %}
        dst[first_row] = rows[0];
        {% elif width == 2 %}
        dst[first_row / 2u] = Chunk(rows[0], rows[1]);
        {% else %}
        dst[first_row / 4u + {{ row // 4 }}u] = Chunk(rows[{{ row }}], rows[{{ row + 1 }}], rows[{{ row + 2 }}], rows[{{ row + 3 }}]);
        {% endif %}
        {% endfor %}
    }
}

// At each distance (16, 8, 4, 2, 1), every row pairs with the row that far away. The upper row of a
// pair keeps its low columns and the lower row its high ones, and they trade the rest.
fn low_columns(distance: u32) -> u32 {
    {% if SHIP %}
    return 0xFFFFFFFFu / ((1u << distance) + 1u);
    {% else %}
    let masks = array(params.low1, params.low2, params.low4, params.low8, params.low16);
    return masks[firstTrailingBit(distance)];
    {% endif %}
}

fn blend(kept: u32, taken: u32, keep: u32) -> u32 {
    return (kept & keep) | (taken & ~keep);
}
{% if ROWS > 1 %}

// Swaps two rows of this thread. What the lower loses, the upper gains: taking that as a difference
// puts half of the work on the multiply-add unit.
fn swap_pair(upper: u32, distance: u32) {
    let lower = rows[upper + distance];
    let swapped = blend(rows[upper] >> distance, lower, low_columns(distance));
    rows[upper] += (lower - swapped) << distance;
    rows[upper + distance] = swapped;
}
{% endif %}
{% if ROWS < BLOCK %}

// This thread's row after a swap with a row of another thread. Both sides of the pair run the same
// instructions. The left shift is a product, which leaves the busier logic unit to the rest.
fn merge(own: u32, other: u32, thread: u32, distance: u32) -> u32 {
    let is_upper = (thread & (distance / ROWS)) == 0u;
    let keep = low_columns(distance) ^ select(~0u, 0u, is_upper);
    let moved = (other * select(1u, 1u << distance, is_upper)) >> select(distance, 0u, is_upper);
    return blend(own, moved, keep);
}
{% endif %}
