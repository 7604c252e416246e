// Counts the elements of an output that lie outside their bounds.
//
// Floats are compared as integers. No compiler can then assume that NaN away, and f64 outputs
// need no f64 support.

struct Shape {
    count: u32,
    words_per_element: u32,
    is_float: u32,
    poison: u32,
}

struct Tally {
    differing: atomic<u32>,
    unwritten: atomic<u32>,
    first: atomic<u32>,
}

@group(0) @binding(0) var<uniform> shape: Shape;
@group(0) @binding(1) var<storage, read> actual: array<u32>;
@group(0) @binding(2) var<storage, read> low: array<u32>;
@group(0) @binding(3) var<storage, read> high: array<u32>;
@group(0) @binding(4) var<storage, read_write> tally: Tally;

const WORKGROUP = 64u;
const PER_THREAD = 16u;
const SIGN = 0x80000000u;

// Maps the (leading, trailing) words of an element to a pair that sorts as its value does.
// NaNs sort beyond the infinities, so they fall outside any bounds.
fn sort_key(leading: u32, last_word: u32) -> vec2u {
    let bits = vec2(leading, select(0u, last_word, shape.words_per_element == 2u));
    if shape.is_float == 0u {
        return bits;
    }
    let is_negative = bits.x >= SIGN && any(bits != vec2(SIGN, 0u));
    return select(vec2(bits.x | SIGN, bits.y), ~bits, is_negative);
}

fn is_below(a: vec2u, b: vec2u) -> bool {
    return a.x < b.x || (a.x == b.x && a.y < b.y);
}

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let start = (group.y * groups.x + group.x) * WORKGROUP * PER_THREAD;
    let end = min(start + WORKGROUP * PER_THREAD, shape.count);
    var differing = 0u;
    var unwritten = 0u;
    var first = 0xFFFFFFFFu;
    for (var i = start + thread; i < end; i += WORKGROUP) {
        let trailing = i * shape.words_per_element;
        let leading = trailing + shape.words_per_element - 1u;
        let key = sort_key(actual[leading], actual[trailing]);
        if is_below(key, sort_key(low[leading], low[trailing]))
            || is_below(sort_key(high[leading], high[trailing]), key) {
            differing++;
            unwritten += u32(actual[leading] == shape.poison && actual[trailing] == shape.poison);
            first = min(first, i);
        }
    }
    if differing > 0u {
        atomicAdd(&tally.differing, differing);
        atomicAdd(&tally.unwritten, unwritten);
        atomicMin(&tally.first, first);
    }
}
