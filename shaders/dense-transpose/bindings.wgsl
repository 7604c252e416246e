alias Chunk = {{ Chunk }};

// `src` is height x width and `dst` is width x height, both row-major.
struct Params {
    height: u32,
    width: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> src: array<Chunk>;
@group(0) @binding(2) var<storage, read_write> dst: array<Chunk>;
