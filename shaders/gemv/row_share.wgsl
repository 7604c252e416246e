const_assert ROWS == {{ ROWS }}u && LOADS == {{ LOADS }}u;

// The products of ROWS rows, which share each load of x.
var<private> products: array<f32, ROWS>;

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

fn accumulate(first_row: u32, chunk: u32) {
    let factor = x[chunk];
    {% for row in range(ROWS) %}
    products[{{ row }}] += total(load_a(min(first_row + {{ row }}u, params.m - 1u), chunk * VECTOR) * factor);
    {% endfor %}
}

fn total(terms: Chunk) -> f32 {
    return {{ "terms" if VECTOR == 1 else "dot(terms, Chunk(1.0))" }};
}
