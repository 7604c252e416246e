// y = alpha A x + beta y, for A of m rows and n columns. The new y goes to a buffer of its own,
// so a dispatch leaves its inputs as they were.

struct Params {
    m: u32,
    n: u32,
    alpha: f32,
    beta: f32,
    {% if SLICED is defined %}
    slice_columns: u32,
    sums_slices: u32,
    {% endif %}
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<Chunk>;
@group(0) @binding(2) var<storage, read> x: array<XChunk>;
@group(0) @binding(3) var<storage, read> y: array<f32>;
@group(0) @binding(4) var<storage, read_write> result: array<f32>;

// The VECTOR elements of A that lie together in memory from this one on. VECTOR must divide the
// length of a row, or of a column if A is column-major.
fn load_a(row: u32, column: u32) -> Chunk {
    if ROW_MAJOR {
        return a[row * (params.n / VECTOR) + column / VECTOR];
    }
    return a[column * (params.m / VECTOR) + row / VECTOR];
}

fn store(row: u32, product: f32) {
    if row < params.m {
        result[row] = params.alpha * product + params.beta * y[row];
    }
}
