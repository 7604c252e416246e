// Each workgroup counts into bins of its own, then adds those to the histogram.

override WORKGROUP: u32 = 64;
const BINS = 16u;

@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read_write> bins: array<atomic<u32>, BINS>;

var<workgroup> counts: array<atomic<u32>, BINS>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    // The specification zeroes workgroup memory, but wgpu-native does not.
    if thread < BINS {
        atomicStore(&counts[thread], 0u);
    }
    workgroupBarrier();
    if id.x < n {
        atomicAdd(&counts[values[id.x]], 1u);
    }
    workgroupBarrier();
    if thread < BINS {
        atomicAdd(&bins[thread], atomicLoad(&counts[thread]));
    }
}
