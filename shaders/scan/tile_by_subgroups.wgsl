#include "../subgroup.wgsl"

// This thread's quads, scanned from the start of its subgroup's run.
var<private> held: array<vec4u, LOADS>;

// Sized for the narrowest subgroups, of 4 lanes.
var<workgroup> run_totals: array<u32, WORKGROUP / 4u>;

// Each subgroup takes one run of the tile, a quad for each lane at a time.
fn quad_of(tile: u32, subgroup: Subgroup, lanes: u32, i: u32) -> u32 {
    return tile * TILE_QUADS + (subgroup.id * LOADS + i) * lanes + subgroup.lane;
}

// Scans a quad from each lane, and returns the sum up to the last.
fn scan_lanes(i: u32, before: u32, lanes: u32) -> u32 {
    let scanned = scan_quad(held[i]);
    let through = before + subgroupInclusiveAdd(scanned.w);
    held[i] = scanned + (through - scanned.w);
    return subgroupShuffle(through, lanes - 1u);
}

struct Sums {
    before_run: u32,
    tile: u32,
}

fn add_runs(run_total: u32, subgroup: Subgroup, lanes: u32) -> Sums {
    if subgroup.lane == 0u {
        run_totals[subgroup.id] = run_total;
    }
    workgroupBarrier();

    // There can be more runs than a subgroup has lanes.
    var sums = Sums();
    for (var first = 0u; first < WORKGROUP / lanes; first += lanes) {
        let run = first + subgroup.lane;
        let total = select(0u, run_totals[min(run, WORKGROUP / lanes - 1u)], run < WORKGROUP / lanes);
        sums.before_run += subgroupAdd(select(0u, total, run < subgroup.id));
        sums.tile += subgroupAdd(total);
    }
    return sums;
}

// Loads and scans this subgroup's run of the tile, and returns its total.
fn scan_run(tile: u32, subgroup: Subgroup, lanes: u32) -> u32 {
    {% for i in range(LOADS) %}
    held[{{ i }}] = load(quad_of(tile, subgroup, lanes, {{ i }}u));
    {% endfor %}
    var run_total = 0u;
    {% for i in range(LOADS) %}
    run_total = scan_lanes({{ i }}u, run_total, lanes);
    {% endfor %}
    return run_total;
}

fn store_tile(tile: u32, subgroup: Subgroup, lanes: u32, before: u32) {
    {% for i in range(LOADS) %}
    store(quad_of(tile, subgroup, lanes, {{ i }}u), held[{{ i }}] + before);
    {% endfor %}
}
