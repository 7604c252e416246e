// The inclusive prefix sum of u32, in one pass over the data. Needs subgroups, of any size.
//
// Each workgroup scans a tile, publishes its total, and looks back through the earlier tiles for the
// sum of all before it. WGSL does not promise that those tiles' workgroups ever run while this one
// waits, so the wait is bounded: a workgroup that runs out of patience sums the late tile itself.
// The method is from Smith, Levien and Owens, "Decoupled Fallback: A Portable Single-Pass GPU Scan".

#include "bindings.wgsl"
// Two words for each tile, or more. It starts as zeros, and then serves any number of runs, of any n
// that it has room for, as long as it is bound whole and nothing else writes to it.
// WGSL has no fence between workgroups, so each word carries its own state, above one half of the sum.
@group(0) @binding(3) var<storage, read_write> published: array<atomic<u32>>;
#include "../report_binding.wgsl"

// A tile's states, in the order that it takes them.
const NOTHING = 0u;
const OWN_TOTAL = 1u;
const RUNNING_TOTAL = 2u;

// How often a tile is polled before it counts as late.
const PATIENCE = {{ PATIENCE }}u;
const_assert WORKGROUP >= 32u && PATIENCE > 0u;

#include "quads.wgsl"

#include "tile_by_subgroups.wgsl"

struct Entry {
    state: u32,
    sum: u32,
}

// A word's upper half is `epoch` plus its state. A run leaves every word at RUNNING_TOTAL, which
// the next run takes as its epoch, and so as NOTHING. That saves a dispatch to clear them.
const EPOCH_STEP = 2u;
const_assert EPOCH_STEP == RUNNING_TOTAL;
var<workgroup> epoch: u32;

// Only a tile's own workgroup takes it past OWN_TOTAL, so until then its word tells the epoch.
fn epoch_of(own_word: u32) -> u32 {
    return (own_word >> 16u) / EPOCH_STEP * EPOCH_STEP;
}

fn to_words(entry: Entry) -> vec2u {
    return vec2((epoch + entry.state) << 16u) | vec2(entry.sum & 0xFFFFu, entry.sum >> 16u);
}

fn state_of(word: u32) -> u32 {
    return ((word >> 16u) - epoch) & 0xFFFFu;
}

// With atomicStore here, the scan is a quarter slower on NVIDIA's GPUs.
fn publish(tile: u32, entry: Entry) {
    let words = to_words(entry);
    atomicExchange(&published[2u * tile], words.x);
    atomicExchange(&published[2u * tile + 1u], words.y);
}

// Writes one word of another workgroup's tile, unless someone has meanwhile. Failing does no harm.
fn offer(at: u32, word: u32) {
    let old = atomicLoad(&published[at]);
    if state_of(old) == NOTHING {
        atomicCompareExchangeWeak(&published[at], old, word);
    }
}

fn poll(tile: u32) -> Entry {
    for (var i = 0u; i < PATIENCE; i++) {
        let low = atomicLoad(&published[2u * tile]);
        let high = atomicLoad(&published[2u * tile + 1u]);
        let state = state_of(low);
        if state != NOTHING && state == state_of(high) {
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
    // Few tiles are all polled at once. Among many, a running total is never far.
    let window = select(32u, WORKGROUP, params.tiles <= min(WORKGROUP, 128u));
    var entry = Entry(RUNNING_TOTAL, 0u);
    if thread < window {
        if thread < end {
            entry = poll(end - 1u - thread);
        }
        if entry.state != OWN_TOTAL {
            atomicMax(&nearest_stop, window - 1u - thread);
        }
    }
    workgroupBarrier();
    let last = window - 1u - atomicLoad(&nearest_stop);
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
        let words = to_words(Entry(OWN_TOTAL, total));
        offer(2u * tile, words.x);
        offer(2u * tile + 1u, words.y);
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

// Slots that this run has no tile for move on too, so that a later run can have a larger n.
fn advance_spare_slots(tile: u32) {
    for (var slot = tile + params.tiles; slot < arrayLength(&published) / 2u; slot += params.tiles) {
        publish(slot, Entry(RUNNING_TOTAL, 0u));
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

    // Loaded now, so that the wait for it hides behind the tile's loads.
    var own_word = 0u;
    if thread == 0u {
        own_word = atomicLoad(&published[2u * tile]);
    }
    let run_total = scan_run(tile, subgroup, lanes);
    if thread == 0u {
        epoch = epoch_of(own_word);
        // WGSL promises zeros here, and wgpu's native library does not provide them.
        atomicStore(&gathered, 0u);
        atomicStore(&late_total, 0u);
        atomicStore(&nearest_stop, 0u);
    }
    let sums = add_runs(run_total, subgroup, lanes);
    if thread == 0u {
        publish(tile, Entry(OWN_TOTAL, sums.tile));
    }
    let before = look_back(tile, thread);
    if thread == 0u {
        publish(tile, Entry(RUNNING_TOTAL, before + sums.tile));
    }
    store_tile(tile, subgroup, lanes, before + sums.before_run);
    if thread == 0u {
        advance_spare_slots(tile);
    }
}
