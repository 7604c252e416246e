// Reads clamp and writes are guarded, so tiles can hang over the edges.
fn load(row: u32, column: u32) -> f32 {
    return src[min(row, params.height - 1u) * params.width + min(column, params.width - 1u)];
}

// Puts the element of `src` at this row and column in its place in `dst`.
fn store(row: u32, column: u32, value: f32) {
    if row < params.height && column < params.width {
        dst[column * params.height + row] = value;
    }
}
