// Softmax with subgroups: each subgroup posts one number, and every thread combines those.
enable subgroups;
requires subgroup_id;

// Sized for the narrowest subgroups, of 4 lanes.
var<workgroup> maxima: array<f32, WORKGROUP / 4u>;
var<workgroup> sums: array<f32, WORKGROUP / 4u>;

var<private> subgroup: u32;
var<private> subgroups: u32;

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) id: u32,
    @builtin(num_subgroups) count: u32,
) {
    subgroup = id;
    subgroups = count;
    softmax(group.x, thread);
}

fn workgroup_max(value: f32, thread: u32) -> f32 {
    maxima[subgroup] = subgroupMax(value);
    workgroupBarrier();
    var largest = value;
    for (var i = 0u; i < subgroups; i++) {
        largest = max(largest, maxima[i]);
    }
    return largest;
}

fn workgroup_sum(value: f32, thread: u32) -> f32 {
    sums[subgroup] = subgroupAdd(value);
    workgroupBarrier();
    var sum = 0.0;
    for (var i = 0u; i < subgroups; i++) {
        sum += sums[i];
    }
    return sum;
}
