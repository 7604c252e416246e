// Sums an array of f32. Lanes add their sums by shuffling them down. Needs subgroups, of any size.

#include "bindings.wgsl"
#include "../report_binding.wgsl"

#include "thread_sum.wgsl"

// Only lane 0 gets the sum. The upper lanes read past the subgroup, but lane 0 never uses that.
fn sum_lanes(value: f32, lanes: u32) -> f32 {
    var sum = value;
    {% for distance in (64, 32, 16, 8, 4, 2, 1) %}
    if {{ distance }}u < lanes { sum += subgroupShuffleDown(sum, {{ distance }}u); }
    {% endfor %}
    return sum;
}

#include "two_level.wgsl"
