#include "../grid.wgsl"

// The chunk that starts at this element.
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
