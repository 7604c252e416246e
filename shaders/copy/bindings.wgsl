// What one load takes. Both buffers are padded to whole chunks.
alias Chunk = {{ Chunk }};

struct Params {
    n: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> src: array<Chunk>;
@group(0) @binding(2) var<storage, read_write> dst: array<Chunk>;

const WORKGROUP = {{ WORKGROUP }}u;
const WIDTH = {{ WIDTH }}u;
