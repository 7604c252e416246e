// 0 numbers the tiles across `src`. 1 numbers them down it, so that those in flight together write
// neighbouring addresses.
const DOWN = {{ DOWN }}u;

#include "../grid.wgsl"

// The (column, row) in `src` at which a tile starts.
fn tile_origin(tile: u32, size: vec2u) -> vec2u {
    let tiles = (vec2(params.width, params.height{{ " + LEAD" if LEAD is defined else "" }}) + size - 1u) / size;
    if DOWN == 1u {
        return vec2(tile / tiles.y, tile % tiles.y) * size;
    }
    return vec2(tile % tiles.x, tile / tiles.x) * size;
}
