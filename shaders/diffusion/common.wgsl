// One explicit step of 2-D heat diffusion on an nx by ny grid, x fastest. The border of `next` is
// left alone.

struct Params {
    // dt * lam / dx^2 and dt * lam / dy^2
    weight_x: Real,
    weight_y: Real,
    nx: u32,
    ny: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> t: array<Chunk>;
@group(0) @binding(2) var<storage, read> ci: array<Chunk>;
@group(0) @binding(3) var<storage, read_write> next: array<Chunk>;

fn advance(centre: Chunk, west: Chunk, east: Chunk, north: Chunk, south: Chunk, c: Chunk) -> Chunk {
    let across = (west - centre) + (east - centre);
    let down = (north - centre) + (south - centre);
    return centre + c * (params.weight_x * across + params.weight_y * down);
}
