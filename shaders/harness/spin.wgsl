// Keeps the device busy, so that its timestamps can be checked against the wall clock.

@group(0) @binding(0) var<storage, read_write> state: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var x = state[id.x];
    for (var i = 0u; i < 8192u; i++) {
        x = (x ^ (x >> 15u)) * 0x2C1B3C6Du + i;
    }
    state[id.x] = x;
}
