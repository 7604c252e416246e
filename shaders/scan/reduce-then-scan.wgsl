// The inclusive prefix sum of u32, by reduce-then-scan. Needs no subgroups.
// `reduce` sums each tile, the same passes scan those totals, and `main` then scans each tile from
// the total before it. No workgroup waits for another, at the price of reading the data twice.

#include "bindings.wgsl"
#include "totals.wgsl"

#include "levels.wgsl"

// The sums of the tile's quads. A word of padding after each 32 spreads a thread's run over the banks.
var<workgroup> quad_sums: array<u32, TILE_QUADS + TILE_QUADS / 32u>;
// The sums of the threads, and of each set of SET threads.
const SET = 16u;
var<workgroup> thread_sums: array<u32, WORKGROUP + WORKGROUP / 32u>;
var<workgroup> set_sums: array<u32, WORKGROUP / SET>;

const_assert WORKGROUP == {{ WORKGROUP }}u;

fn padded(index: u32) -> u32 {
    return index + index / 32u;
}

// The sum of the values of all earlier threads.
fn scan_threads(thread: u32, value: u32) -> u32 {
    thread_sums[padded(thread)] = value;
    workgroupBarrier();
    if thread < WORKGROUP / SET {
        let first = padded(thread * SET);
        var sum = 0u;
        {% for i in range(16) %}
        sum += thread_sums[first + {{ i }}u];
        thread_sums[first + {{ i }}u] = sum;
        {% endfor %}
        set_sums[thread] = sum;
    }
    workgroupBarrier();
    var before = thread_sums[padded(thread)] - value;
    {% for earlier in range(WORKGROUP // 16 - 1) %}
    before += select(0u, set_sums[{{ earlier }}], {{ earlier }}u < thread / SET);
    {% endfor %}
    return before;
}

// Turns each of `quad_sums` into the sum of those before it. A thread takes LOADS neighbours.
fn scan_quad_sums(thread: u32) {
    let first = padded(thread * LOADS);
    workgroupBarrier();
    var sum = 0u;
    {% for i in range(LOADS) %}
    let before{{ i }} = sum;
    sum += quad_sums[first + {{ i }}u];
    {% endfor %}
    let before_thread = scan_threads(thread, sum);
    {% for i in range(LOADS) %}
    quad_sums[first + {{ i }}u] = before_thread + before{{ i }};
    {% endfor %}
    workgroupBarrier();
}

@compute @workgroup_size(WORKGROUP)
fn reduce(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let tile = group_index(grid);
    if tile >= params.tiles {
        return;
    }
    let own = thread_total(tile, thread);
    let before = scan_threads(thread, own);
    if thread == WORKGROUP - 1u {
        totals[tile] = before + own;
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    if group_index(grid) >= params.tiles {
        return;
    }
    let tile = backwards(group_index(grid));
    let before = sum_before(tile);
    let first = tile * TILE_QUADS + thread;
    {% for i in range(LOADS) %}
    let quad{{ i }} = scan_quad(load(first + {{ i }}u * WORKGROUP));
    {% endfor %}
    {% for i in range(LOADS) %}
    quad_sums[padded({{ i }}u * WORKGROUP + thread)] = quad{{ i }}.w;
    {% endfor %}
    scan_quad_sums(thread);
    {% for i in range(LOADS) %}
    store(first + {{ i }}u * WORKGROUP, quad{{ i }} + (before + quad_sums[padded({{ i }}u * WORKGROUP + thread)]));
    {% endfor %}
}
