// Each invocation passes its value to a neighbour 20 times, with two barriers a turn.
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

var<workgroup> tile: array<u32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) me: u32) {
    var x = src[id.x];
    for (var turn = 0u; turn < 20u; turn++) {
        tile[me] = x;
        workgroupBarrier();
        x = tile[(me + 1u) % 64u] + turn;
        workgroupBarrier();
    }
    dst[id.x] = x;
}
