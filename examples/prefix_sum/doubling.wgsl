// A scan without subgroups: each step adds the sum from twice as far back.

struct Thread {
    @builtin(local_invocation_index) index: u32,
}

var<workgroup> running: array<u32, WORKGROUP>;

fn position(thread: Thread) -> u32 {
    return thread.index;
}

fn workgroup_scan(value: u32, thread: Thread) -> Scanned {
    var sum = value;
    for (var distance = 1u; distance < WORKGROUP; distance *= 2u) {
        running[thread.index] = sum;
        workgroupBarrier();
        if thread.index >= distance {
            sum += running[thread.index - distance];
        }
        workgroupBarrier();
    }
    running[thread.index] = sum;
    return Scanned(sum, workgroupUniformLoad(&running[WORKGROUP - 1u]));
}
