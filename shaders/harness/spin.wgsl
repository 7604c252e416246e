// A chain of arithmetic. It keeps the device busy for a time that depends only on its clock.

struct Spin {
    steps: u32,
}

@group(0) @binding(0) var<uniform> spin: Spin;
@group(0) @binding(1) var<storage, read_write> state: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var x = state[id.x];
    for (var i = 0u; i < spin.steps; i++) {
        x = (x ^ (x >> 15u)) * 0x2C1B3C6Du + i;
    }
    state[id.x] = x;
}
