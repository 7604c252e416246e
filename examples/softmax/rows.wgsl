// A workgroup for each row. The variant supplies `workgroup_max` and `workgroup_sum`.

@group(0) @binding(0) var<uniform> columns: u32;
@group(0) @binding(1) var<storage, read> logits: array<f32>;
@group(0) @binding(2) var<storage, read_write> result: array<f32>;

fn softmax(row: u32, thread: u32) {
    let start = row * columns;
    let end = start + columns;

    var largest = logits[start];
    for (var i = start + thread; i < end; i += WORKGROUP) {
        largest = max(largest, logits[i]);
    }
    largest = workgroup_max(largest, thread);

    var sum = 0.0;
    for (var i = start + thread; i < end; i += WORKGROUP) {
        sum += exp(logits[i] - largest);
    }
    sum = workgroup_sum(sum, thread);

    for (var i = start + thread; i < end; i += WORKGROUP) {
        result[i] = exp(logits[i] - largest) / sum;
    }
}
