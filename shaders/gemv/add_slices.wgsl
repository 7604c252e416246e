// In the second pass, this many threads share the slices of one row.
const SHARERS = {{ SHARERS }}u;
const ADDED_ROWS = 256u / SHARERS;
const_assert SHARERS == {{ SHARERS }}u;

var<workgroup> slice_sums: array<f32, 256>;

fn load_partial(slice: u32, row: u32) -> f32 {
    let partial = partials[min(slice, params.slices - 1u) * params.m + row];
    return select(0.0, partial, slice < params.slices);
}

@compute @workgroup_size(256)
fn add_slices(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let row = group_index(grid) * ADDED_ROWS + thread % ADDED_ROWS;
    let inside = min(row, params.m - 1u);
    let old = y[inside];
    var sum = 0.0;
    for (var first = thread / ADDED_ROWS; first < params.slices; first += 8u * SHARERS) {
        {% for i in range(8) %}
        sum += load_partial(first + {{ i }}u * SHARERS, inside);
        {% endfor %}
    }
    slice_sums[thread] = sum;
    workgroupBarrier();
    if thread < ADDED_ROWS && row < params.m {
        {% for i in range(1, SHARERS) %}
        sum += slice_sums[thread + {{ i }}u * ADDED_ROWS];
        {% endfor %}
        result[row] = params.alpha * sum + params.beta * old;
    }
}
