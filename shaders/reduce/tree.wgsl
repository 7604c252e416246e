// Sums an array of f32. Threads add their sums pairwise in workgroup memory. Needs no subgroups.

#include "bindings.wgsl"

#include "thread_sum.wgsl"

var<workgroup> sums: array<f32, WORKGROUP>;
const_assert WORKGROUP == {{ WORKGROUP }}u;

fn halve(thread: u32, distance: u32) {
    workgroupBarrier();
    if thread < distance {
        sums[thread] += sums[thread + distance];
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let group = group_index(grid);
    sums[thread] = thread_sum(group, thread);
    {% for distance in (512, 256, 128, 64, 32, 16, 8, 4, 2, 1) if distance < WORKGROUP %}
    halve(thread, {{ distance }}u);
    {% endfor %}
    store(group, thread, sums[thread]);
}
