struct Params {
    n: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> src: array<Chunk>;
@group(0) @binding(2) var<storage, read_write> dst: array<Chunk>;

// Copies what there is of a chunk of WIDTH elements. The buffers are padded to whole chunks.
fn copy_chunk(chunk: u32) {
    if chunk < params.n / WIDTH {
        dst[chunk] = src[chunk];
    {% if WIDTH > 1 %}
    } else if chunk == params.n / WIDTH {
        for (var i = 0u; i < params.n % WIDTH; i++) {
            dst[chunk][i] = src[chunk][i];
        }
    {% endif %}
    }
}
