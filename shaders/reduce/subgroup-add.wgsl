// reduce/subgroup-add: the driver adds the lanes' sums.

fn sum_lanes(value: f32, lanes: u32) -> f32 {
    return subgroupAdd(value);
}
