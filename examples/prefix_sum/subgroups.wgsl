// A scan with subgroups: each scans its own lanes, then adds the totals of those before it.
enable subgroups;
requires subgroup_id;

struct Thread {
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) lanes: u32,
}

// Sized for the narrowest subgroups, of 4 lanes.
var<workgroup> subgroup_totals: array<u32, WORKGROUP / 4u>;

// A scan runs in the order of lanes, which need not be that of local_invocation_index.
fn position(thread: Thread) -> u32 {
    return thread.subgroup * thread.lanes + thread.lane;
}

fn workgroup_scan(value: u32, thread: Thread) -> Scanned {
    var scanned = Scanned(subgroupInclusiveAdd(value), 0u);
    subgroup_totals[thread.subgroup] = subgroupAdd(value);
    workgroupBarrier();
    for (var i = 0u; i < thread.subgroups; i++) {
        scanned.up_to_here += select(0u, subgroup_totals[i], i < thread.subgroup);
        scanned.total += subgroup_totals[i];
    }
    workgroupBarrier();
    return scanned;
}
