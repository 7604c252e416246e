#include "../grid.wgsl"

// Copies what there is of a chunk.
fn copy_chunk(chunk: u32) {
    if chunk < params.n / WIDTH {
        dst[chunk] = src[chunk];
    }
    {% if WIDTH > 1 %}
    if chunk == params.n / WIDTH {
        for (var i = 0u; i < params.n % WIDTH; i++) {
            dst[chunk][i] = src[chunk][i];
        }
    }
    {% endif %}
}
