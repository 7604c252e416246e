// Reads a buffer of zeros that is larger than the cache, which pushes everything else out.
// Writing would leave dirty lines, for the timed run to write back.

@group(0) @binding(0) var<storage, read_write> ballast: array<vec4u>;

const WORKGROUP = 64u;
const PER_THREAD = 16u;

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let first = (group.y * groups.x + group.x) * WORKGROUP * PER_THREAD;
    let end = min(first + WORKGROUP * PER_THREAD, arrayLength(&ballast));
    var seen = vec4u();
    for (var i = first + thread; i < end; i += WORKGROUP) {
        seen |= ballast[i];
    }
    // Never true, but no compiler can know that and drop the loads.
    if any(seen != vec4u()) {
        ballast[first + thread] = seen;
    }
}
