// Copies a buffer's first contents back. Unlike the API's copy, this can share a compute pass.

@group(0) @binding(0) var<storage, read> original: array<u32>;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;
@group(0) @binding(2) var<uniform> count: u32;

const WORKGROUP = 64u;
const PER_THREAD = 16u;

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let first = (group.y * groups.x + group.x) * WORKGROUP * PER_THREAD;
    let end = min(first + WORKGROUP * PER_THREAD, count);
    for (var i = first + thread; i < end; i += WORKGROUP) {
        words[i] = original[i];
    }
}
