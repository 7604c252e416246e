// `src` is height x width and `dst` is width x height, both row-major.

struct Params {
    height: u32,
    width: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> src: array<Chunk>;
@group(0) @binding(2) var<storage, read_write> dst: array<Chunk>;

// The (column, row) in `src` at which a tile starts. Tiles are numbered across `src`, or with
// DOWN = 1 down it, so that those in flight together write neighbouring addresses.
fn tile_origin(tile: u32, size: vec2u) -> vec2u {
    let tiles = (vec2(params.width, params.height) + size - 1u) / size;
    if DOWN == 1u {
        return vec2(tile / tiles.y, tile % tiles.y) * size;
    }
    return vec2(tile % tiles.x, tile / tiles.x) * size;
}
