// copy/scalar, copy/vec2 and copy/vec4: each thread copies one chunk.

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    copy_chunk(group_index(grid) * WORKGROUP + thread);
}
