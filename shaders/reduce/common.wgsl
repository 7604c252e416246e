// One pass leaves one sum for each workgroup. Passes repeat on the sums until one is left.

struct Params {
    n: u32,
    sums: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> src: array<Chunk>;
@group(0) @binding(2) var<storage, read_write> dst: array<f32>;

const_assert LOADS == {{ LOADS }}u;

// A chunk of WIDTH elements, with zero for those past the end. It has no branch, so that a
// thread's loads are all in flight together.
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
    return {{ "sum" if WIDTH == 1 else "(sum.x + sum.y) + (sum.z + sum.w)" }};
}

fn store(group: u32, thread: u32, sum: f32) {
    if thread == 0u && group < params.sums {
        dst[group] = sum;
    }
}
