// Transposes 32x32 bit matrices. A ballot on bit j of every row is column j, which is the new row j.
// Needs subgroups of at least {{ BLOCK // ROWS }} lanes. On narrower ones it is silently wrong.

#include "bindings.wgsl"
#include "../report_binding.wgsl"

#include "constants.wgsl"
// The threads that share a band of BLOCK rows. A thread's rows lie LANES apart, so that the ballots
// on them line up end to end.
const LANES = BLOCK / ROWS;
// 1 hands a column over in a branch, and 0 with `select`.
const BRANCH = {{ BRANCH }}u;

#include "rows.wgsl"

#include "../subgroup.wgsl"

var<private> turned: array<u32, ROWS>;

// The LANES bits of a ballot that belong to this thread's band. Past 32 lanes, they can lie in
// any of its four words.
fn band_votes(vote: bool, lane: u32, subgroup_size: u32) -> u32 {
    let ballot = subgroupBallot(vote);
    let word = select(ballot.x, ballot[lane / 32u], subgroup_size > 32u);
    return extractBits(word, (lane % 32u) / LANES * LANES, LANES);
}

// Gathers one column of the band and hands it to the thread that owns the row it becomes.
fn turn_column(bit: u32, lane: u32, subgroup_size: u32) {
    var column = 0u;
    {% for row in range(ROWS) %}
    column |= band_votes((rows[{{ row }}] & (1u << bit)) != 0u, lane, subgroup_size) << ({{ row }}u * LANES);
    {% endfor %}
    let new_row = bit % BLOCK;
    let placed = column << (bit - new_row);
    let is_owner = lane % LANES == new_row % LANES;
    if BRANCH == 1u {
        if is_owner {
            turned[new_row / LANES] |= placed;
        }
    } else {
        turned[new_row / LANES] |= select(0u, placed, is_owner);
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, subgroup: Subgroup, @builtin(subgroup_size) subgroup_size: u32) {
    #include "../report_size.wgsl"
    let thread = group_index(grid) * WORKGROUP + thread_index(subgroup, subgroup_size);
    // Threads past the end redo the last band, since every lane has to reach the ballots.
    let band_row = thread / LANES * BLOCK;
    let first_row = min(band_row, params.total_rows - BLOCK) + thread % LANES;
    {% for row in range(ROWS) %}
    rows[{{ row }}] = src[first_row + {{ row }}u * LANES];
    {% endfor %}

    {# Not a function, which NVIDIA's compiler makes up to 15% slower when it is repeated. #}
    {% set turn %}
turned = array<u32, ROWS>();
    {% for bit in range(32) %}
turn_column({{ bit }}u, subgroup.lane, subgroup_size);
    {% endfor %}
rows = turned;
    {%- endset %}
    #include "repeats.wgsl"

    if band_row < params.total_rows {
        {% for row in range(ROWS) %}
        dst[first_row + {{ row }}u * LANES] = rows[{{ row }}];
        {% endfor %}
    }
}
