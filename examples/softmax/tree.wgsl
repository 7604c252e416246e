// Softmax without subgroups: each reduction is a tree in workgroup memory.

var<workgroup> maxima: array<f32, WORKGROUP>;
var<workgroup> sums: array<f32, WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    softmax(group.x, thread);
}

fn workgroup_max(value: f32, thread: u32) -> f32 {
    maxima[thread] = value;
    for (var distance = WORKGROUP / 2u; distance > 0u; distance /= 2u) {
        workgroupBarrier();
        if thread < distance {
            maxima[thread] = max(maxima[thread], maxima[thread + distance]);
        }
    }
    return workgroupUniformLoad(&maxima[0]);
}

fn workgroup_sum(value: f32, thread: u32) -> f32 {
    sums[thread] = value;
    for (var distance = WORKGROUP / 2u; distance > 0u; distance /= 2u) {
        workgroupBarrier();
        if thread < distance {
            sums[thread] += sums[thread + distance];
        }
    }
    return workgroupUniformLoad(&sums[0]);
}
