// Each subgroup counts a bin with one ballot, and one lane adds the count to the histogram.
enable subgroups;

override WORKGROUP: u32 = 64;
const BINS = 16u;

@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read_write> bins: array<atomic<u32>, BINS>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(subgroup_invocation_id) lane: u32) {
    let value = select(BINS, values[min(id.x, n - 1u)], id.x < n);
    for (var bin = 0u; bin < BINS; bin++) {
        let count = dot(countOneBits(subgroupBallot(value == bin)), vec4(1u));
        if lane == 0u && count > 0u {
            atomicAdd(&bins[bin], count);
        }
    }
}
