// gemv/workgroup: a workgroup for each ROWS rows, which adds its shares in workgroup memory.

var<workgroup> shares: array<array<f32, WORKGROUP>, ROWS>;

const_assert WORKGROUP == {{ WORKGROUP }}u;

@compute @workgroup_size(WORKGROUP)
fn main(grid: Grid, @builtin(local_invocation_index) thread: u32) {
    let first_row = group_index(grid) * ROWS;
    multiply_rows(first_row, thread, WORKGROUP);
    {% for row in range(ROWS) %}
    shares[{{ row }}][thread] = products[{{ row }}];
    {% endfor %}
    {% for distance in (512, 256, 128, 64, 32, 16, 8, 4, 2, 1) if distance < WORKGROUP %}
    halve(thread, {{ distance }}u);
    {% endfor %}
    workgroupBarrier();
    if thread < ROWS {
        store(first_row + thread, shares[thread][0]);
    }
}

fn halve(thread: u32, distance: u32) {
    workgroupBarrier();
    if thread < distance {
        {% for row in range(ROWS) %}
        shares[{{ row }}][thread] += shares[{{ row }}][thread + distance];
        {% endfor %}
    }
}
