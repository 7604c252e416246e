// The inclusive prefix sum of u32, in one pass over the data. Needs subgroups, of any size.
//
// Each workgroup scans a tile, publishes its total, and looks back through the earlier tiles for the
// sum of all before it. WGSL does not promise that those tiles' workgroups ever run while this one
// waits, so the wait is bounded: a workgroup that runs out of patience sums the late tile itself.
// The method is from Smith, Levien and Owens, "Decoupled Fallback: A Portable Single-Pass GPU Scan".

#include "bindings.wgsl"
// Two words for each tile. WGSL has no fence between workgroups, so each word carries its own state,
// above one half of the sum.
@group(0) @binding(3) var<storage, read_write> published: array<atomic<u32>>;
#include "../report_binding.wgsl"

// A tile's states. A later one is larger.
const NOTHING = 0u;
const OWN_TOTAL = 1u;
const RUNNING_TOTAL = 2u;

// The earlier tiles that are polled at once, and how often each is polled before it counts as late.
const WINDOW = 32u;
const PATIENCE = {{ PATIENCE }}u;
const_assert WINDOW <= WORKGROUP && PATIENCE > 0u;

#include "quads.wgsl"

#include "tile_by_subgroups.wgsl"

struct Entry {
    state: u32,
    sum: u32,
}

// Takes the larger word, so that a helper's OWN_TOTAL never replaces the owner's RUNNING_TOTAL.
fn publish(tile: u32, entry: Entry) {
    atomicMax(&published[2u * tile], (entry.state << 16u) | (entry.sum & 0xFFFFu));
    atomicMax(&published[2u * tile + 1u], (entry.state << 16u) | (entry.sum >> 16u));
}

fn poll(tile: u32) -> Entry {
    for (var i = 0u; i < PATIENCE; i++) {
        let low = atomicLoad(&published[2u * tile]);
        let high = atomicLoad(&published[2u * tile + 1u]);
        let state = low >> 16u;
        if state != NOTHING && state == high >> 16u {
            return Entry(state, (high << 16u) | (low & 0xFFFFu));
        }
    }
    return Entry(NOTHING, 0u);
}

// What the threads have gathered of the earlier tiles, and of a late one.
var<workgroup> gathered: atomic<u32>;
var<workgroup> late_total: atomic<u32>;

// How many tiles the look-back can pass before it has to stop, and the state of the one there.
struct Stop {
    passed: u32,
    state: u32,
}
var<workgroup> nearest_stop: atomic<u32>;
var<workgroup> stop: Stop;

// Gathers the tiles before `end`, as far as a running total, a late tile or the window's edge.
fn gather_window(end: u32, thread: u32) -> Stop {
    var entry = Entry(RUNNING_TOTAL, 0u);
    if thread < WINDOW {
        if thread < end {
            entry = poll(end - 1u - thread);
        }
        if entry.state != OWN_TOTAL {
            atomicMax(&nearest_stop, WINDOW - 1u - thread);
        }
    }
    workgroupBarrier();
    let last = WINDOW - 1u - atomicLoad(&nearest_stop);
    if thread <= last {
        atomicAdd(&gathered, entry.sum);
    }
    if thread == last {
        stop = Stop(last + 1u, entry.state);
    }
    return workgroupUniformLoad(&stop);
}

// Does a late workgroup's sum for it, and spares the others the wait.
fn gather_late(tile: u32, thread: u32) {
    var share = vec4u();
    for (var i = thread; i < TILE_QUADS; i += WORKGROUP) {
        share += src[tile * TILE_QUADS + i];
    }
    atomicAdd(&late_total, dot(share, vec4(1u)));
    workgroupBarrier();
    if thread == 0u {
        let total = atomicExchange(&late_total, 0u);
        publish(tile, Entry(OWN_TOTAL, total));
        atomicAdd(&gathered, total);
    }
}

// The sum of all tiles before this one. Every turn passes at least one, so the loop ends.
fn look_back(tile: u32, thread: u32) -> u32 {
    var end = tile;
    while end > 0u {
        let reached = gather_window(end, thread);
        if reached.state == RUNNING_TOTAL {
            break;
        }
        end -= reached.passed;
        if reached.state == NOTHING {
            gather_late(end, thread);
        }
        if thread == 0u {
            atomicStore(&nearest_stop, 0u);
        }
        workgroupBarrier();
    }
    return atomicLoad(&gathered);
}

// Runs before `main`, each time.
@compute @workgroup_size(WORKGROUP)
fn clear(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let tile = group_index(grid) * WORKGROUP + thread;
    if tile < params.tiles {
        atomicStore(&published[2u * tile], NOTHING);
        atomicStore(&published[2u * tile + 1u], NOTHING);
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, subgroup: Subgroup, @builtin(subgroup_size) subgroup_size: u32) {
    #include "../report_size.wgsl"
    let tile = group_index(grid);
    if tile >= params.tiles {
        return;
    }
    let thread = thread_index(subgroup, subgroup_size);
    let lanes = min(subgroup_size, WORKGROUP);

    // WGSL promises zeros here, and wgpu's native library does not provide them.
    if thread == 0u {
        atomicStore(&gathered, 0u);
        atomicStore(&late_total, 0u);
        atomicStore(&nearest_stop, 0u);
    }
    let sums = scan_tile(tile, subgroup, lanes);
    if thread == 0u {
        publish(tile, Entry(OWN_TOTAL, sums.tile));
    }
    let before = look_back(tile, thread);
    if thread == 0u {
        publish(tile, Entry(RUNNING_TOTAL, before + sums.tile));
    }
    store_tile(tile, subgroup, lanes, before + sums.before_run);
}
