// Sums an array of f32. The driver adds the lanes' sums. Needs subgroups, of any size.

#include "bindings.wgsl"
#include "../report_binding.wgsl"

#include "thread_sum.wgsl"

fn sum_lanes(value: f32, lanes: u32) -> f32 {
    return subgroupAdd(value);
}

#include "two_level.wgsl"
