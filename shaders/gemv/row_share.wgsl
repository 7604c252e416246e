// The rows that share each load of x. Loops are written out for this value.
const ROWS = {{ ROWS }}u;
const_assert ROWS == {{ ROWS }}u;
#include "batch.wgsl"

#include "access.wgsl"

var<private> products: array<f32, ROWS>;

fn total(terms: Chunk) -> f32 {
    {% if VECTOR == 1 %}
    return terms;
    {% else %}
    return dot(terms, Chunk(1.0));
    {% endif %}
}

fn accumulate(first_row: u32, chunk: u32) {
    let factor = x[chunk];
    {% for row in range(ROWS) %}
    products[{{ row }}] += total(load_a(min(first_row + {{ row }}u, params.m - 1u), chunk * VECTOR) * factor);
    {% endfor %}
}

// Leaves in `products` this thread's share, when `threads` of them walk along the rows together.
fn multiply_rows(first_row: u32, thread: u32, threads: u32) {
    products = array<f32, ROWS>();
    let chunks = params.n / VECTOR;
    var chunk = thread;
    for (; chunk + (BATCH - 1u) * threads < chunks; chunk += BATCH * threads) {
        {% for i in range(BATCH) %}
        accumulate(first_row, chunk + {{ i }}u * threads);
        {% endfor %}
    }
    for (; chunk < chunks; chunk += threads) {
        accumulate(first_row, chunk);
    }
}
