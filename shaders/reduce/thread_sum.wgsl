const WORKGROUP = {{ WORKGROUP }}u;
const WIDTH = {{ WIDTH }}u;
// The chunks that a thread loads at a time.
const LOADS = {{ LOADS }}u;
{% if GROUPS is defined and not SHIP %}
// The most workgroups in a pass, or 0 for no bound. Only the launch reads this.
const GROUPS = {{ GROUPS }}u;
{% endif %}

// Loops are written out for this value.
const_assert LOADS == {{ LOADS }}u;

#include "../grid.wgsl"

// Zero past the end. It has no branch, so that a thread's loads are all in flight together.
fn load(chunk: u32) -> Chunk {
    let values = src[min(chunk, (params.n - 1u) / WIDTH)];
    {% if WIDTH == 1 %}
    return select(0.0, values, chunk < params.n);
    {% else %}
    return select(Chunk(), values, chunk * WIDTH + vec4(0u, 1u, 2u, 3u) < vec4(params.n));
    {% endif %}
}

// Workgroups take the tiles of WORKGROUP * LOADS chunks in turn.
fn thread_sum(group: u32, thread: u32) -> f32 {
    const TILE = WORKGROUP * LOADS;
    var sum = Chunk();
    for (var first = group * TILE; first * WIDTH < params.n; first += params.sums * TILE) {
        {% for i in range(LOADS) %}
        sum += load(first + {{ i }}u * WORKGROUP + thread);
        {% endfor %}
    }
    {% if WIDTH == 1 %}
    return sum;
    {% else %}
    return (sum.x + sum.y) + (sum.z + sum.w);
    {% endif %}
}

fn store(group: u32, thread: u32, sum: f32) {
    if thread == 0u && group < params.sums {
        dst[group] = sum;
    }
}
