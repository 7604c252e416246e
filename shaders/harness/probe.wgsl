// Each invocation records where it sits in its subgroup and what each operation gave it.

struct Seen {
    present: vec4u,
    ballot: vec4u,
    size: u32,
    subgroup: u32,
    lane: u32,
    reversed: u32,
    neighbour: u32,
    below: u32,
    above: u32,
    first: u32,
    votes: u32,
    sum: u32,
    prefix: u32,
    largest: u32,
}

@group(0) @binding(0) var<storage, read> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> seen: array<Seen>;

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_size) size: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let value = values[thread];
    let is_odd = (value & 1u) == 1u;
    let last_lane = min(size, WORKGROUP) - 1u;
    let votes = u32(subgroupAny(is_odd))
        | (u32(subgroupAll(is_odd)) << 1u)
        | (u32(subgroupAny(lane == last_lane)) << 2u)
        | (u32(subgroupAll(lane != last_lane)) << 3u)
        | (u32(subgroupAll(lane <= last_lane)) << 4u)
        | (u32(subgroupAny(lane > last_lane)) << 5u);

    seen[thread] = Seen(
        subgroupBallot(true),
        subgroupBallot(is_odd),
        size,
        subgroup,
        lane,
        subgroupShuffle(value, last_lane - lane),
        subgroupShuffleXor(value, 1u),
        subgroupShuffleUp(value, 1u),
        subgroupShuffleDown(value, 1u),
        subgroupBroadcastFirst(value),
        votes,
        subgroupAdd(value),
        subgroupExclusiveAdd(value),
        subgroupMax(value),
    );
}
