// Copies n floats. Each thread copies ELEMENTS chunks.

#include "bindings.wgsl"
const ELEMENTS = {{ ELEMENTS }}u;
// Interleaved, a thread's chunks lie a workgroup apart, so that neighbouring threads touch
// neighbouring addresses, which coalesce. Otherwise they are consecutive, as suits a CPU's cache.
const INTERLEAVED = {{ INTERLEAVED | lower }};
const THREAD_STRIDE = select(ELEMENTS, 1u, INTERLEAVED);
const CHUNK_STRIDE = select(1u, WORKGROUP, INTERLEAVED);

// Loops are written out for this value.
const_assert ELEMENTS == {{ ELEMENTS }}u;

#include "copy_chunk.wgsl"

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let first = group_index(grid) * WORKGROUP * ELEMENTS + thread * THREAD_STRIDE;
    if first + (ELEMENTS - 1u) * CHUNK_STRIDE < params.n / WIDTH {
        // All the loads come first, so that they are in flight together.
        {% for i in range(ELEMENTS) %}
        let chunk{{ i }} = src[first + {{ i }}u * CHUNK_STRIDE];
        {% endfor %}
        {% for i in range(ELEMENTS) %}
        dst[first + {{ i }}u * CHUNK_STRIDE] = chunk{{ i }};
        {% endfor %}
    } else {
        for (var i = 0u; i < ELEMENTS; i++) {
            copy_chunk(first + i * CHUNK_STRIDE);
        }
    }
}
