// The three passes. The variant supplies `Thread`, `position` and `workgroup_scan`.

@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read_write> sums: array<u32>;
@group(0) @binding(3) var<storage, read_write> totals: array<u32>;

struct Scanned {
    up_to_here: u32,
    total: u32,
}

@compute @workgroup_size(WORKGROUP)
fn scan_blocks(@builtin(workgroup_id) block: vec3u, thread: Thread) {
    let i = block.x * WORKGROUP + position(thread);
    let scanned = workgroup_scan(select(0u, values[min(i, n - 1u)], i < n), thread);
    if i < n {
        sums[i] = scanned.up_to_here;
    }
    if position(thread) == 0u {
        totals[block.x] = scanned.total;
    }
}

// One workgroup turns each block's total into the sum of all the blocks before it.
@compute @workgroup_size(WORKGROUP)
fn scan_totals(thread: Thread) {
    let blocks = (n + WORKGROUP - 1u) / WORKGROUP;
    var carry = 0u;
    for (var first = 0u; first < blocks; first += WORKGROUP) {
        let i = first + position(thread);
        var total = 0u;
        if i < blocks {
            total = totals[i];
        }
        let scanned = workgroup_scan(total, thread);
        if i < blocks {
            totals[i] = carry + scanned.up_to_here - total;
        }
        carry += scanned.total;
    }
}

@compute @workgroup_size(WORKGROUP)
fn add_totals(@builtin(global_invocation_id) id: vec3u) {
    if id.x < n {
        sums[id.x] += totals[id.x / WORKGROUP];
    }
}
