// copy/streaming and copy/interleaved: each thread copies ELEMENTS chunks.
//
// Streaming, a thread's chunks are consecutive, as suits a CPU's cache lines. Interleaved, they lie
// a workgroup apart, so that neighbouring threads touch neighbouring addresses, which coalesce.

const_assert ELEMENTS == {{ ELEMENTS }}u;
const THREAD_STRIDE = select(ELEMENTS, 1u, INTERLEAVED);
const CHUNK_STRIDE = select(1u, WORKGROUP, INTERLEAVED);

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
