// One pass of a stable radix sort, on eight bits of each key. It is right at any subgroup size.
enable subgroups;

struct Params { count: u32, shift: u32, tiles: u32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> src: array<u32>;
@group(0) @binding(2) var<storage, read_write> dst: array<u32>;
// For each digit and tile: first how many keys it has, then where the first of them goes.
@group(0) @binding(3) var<storage, read_write> starts: array<u32>;

const TILE = 256u;  // also the number of digits

var<workgroup> counts: array<atomic<u32>, TILE>;
var<workgroup> totals: array<u32, TILE>;

fn digit_of(key: u32) -> u32 {
    return (key >> params.shift) % TILE;
}

@compute @workgroup_size(TILE)
fn count(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) me: u32) {
    atomicStore(&counts[me], 0u);
    workgroupBarrier();
    let at = tile.x * TILE + me;
    if at < params.count {
        atomicAdd(&counts[digit_of(src[at])], 1u);
    }
    workgroupBarrier();
    starts[me * params.tiles + tile.x] = atomicLoad(&counts[me]);
}

@compute @workgroup_size(TILE)
fn scan(@builtin(local_invocation_index) digit: u32) {
    let row = digit * params.tiles;
    var total = 0u;
    for (var tile = 0u; tile < params.tiles; tile++) {
        total += starts[row + tile];
    }
    totals[digit] = total;
    workgroupBarrier();
    var start = 0u;
    for (var lower = 0u; lower < digit; lower++) {
        start += totals[lower];
    }
    for (var tile = 0u; tile < params.tiles; tile++) {
        let keys = starts[row + tile];
        starts[row + tile] = start;
        start += keys;
    }
}

fn lanes_in(mask: vec4u) -> u32 {
    return dot(countOneBits(mask), vec4(1u));
}

fn lanes_below(lane: u32) -> vec4u {
    let word = vec4(0u, 1u, 2u, 3u);
    let partial = select(vec4(0u), vec4((1u << (lane % 32u)) - 1u), word == vec4(lane / 32u));
    return select(partial, vec4(~0u), word < vec4(lane / 32u));
}

@compute @workgroup_size(TILE)
fn scatter(
    @builtin(workgroup_id) tile: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
    @builtin(subgroup_size) size: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let me = subgroup * size + lane;
    let at = tile.x * TILE + me;
    let has_key = at < params.count;
    let key = select(0u, src[at], has_key);
    let digit = digit_of(key);

    var peers = subgroupBallot(has_key);
    for (var bit = 0u; bit < 8u; bit++) {
        let is_set = ((digit >> bit) & 1u) == 1u;
        let votes = subgroupBallot(is_set);
        peers &= select(~votes, votes, is_set);
    }
    let rank = lanes_in(peers & lanes_below(lane));

    totals[me] = starts[me * params.tiles + tile.x];
    for (var turn = 0u; turn < subgroups; turn++) {
        let is_mine = has_key && turn == subgroup;
        workgroupBarrier();
        if is_mine {
            dst[totals[digit] + rank] = key;
        }
        workgroupBarrier();
        if is_mine && rank == 0u {
            totals[digit] += lanes_in(peers);
        }
    }
}
