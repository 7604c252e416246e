struct Params {
    n: u32,
    // A workgroup takes one tile, of 4 * TILE_QUADS elements.
    tiles: u32,
}

// Both arrays are padded to whole quads. Sums wrap round.
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> src: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> dst: array<vec4u>;
