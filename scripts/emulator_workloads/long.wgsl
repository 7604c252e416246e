// One invocation steps a random-number generator 20,000 times.
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(1)
fn main() {
    var x = src[0];
    for (var turn = 0u; turn < 20000u; turn++) {
        x = (x * 5u + turn) & 0xFFFFu;
    }
    dst[0] = x;
}
