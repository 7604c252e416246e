// Copies n floats. Each thread copies one chunk.

#include "bindings.wgsl"

#include "copy_chunk.wgsl"

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    copy_chunk(group_index(grid) * WORKGROUP + thread);
}
