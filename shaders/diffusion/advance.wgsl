#include "../grid.wgsl"

fn advance(centre: Chunk, west: Chunk, east: Chunk, north: Chunk, south: Chunk, c: Chunk) -> Chunk {
    let across = (west - centre) + (east - centre);
    let down = (north - centre) + (south - centre);
    return centre + c * (params.weight_x * across + params.weight_y * down);
}
