// Counts the elements of an output that lie outside their bounds.
//
// Floats are compared as integers. No compiler can then assume that NaN away, and outputs of f16
// or f64 need no support for those.

struct Shape {
    count: u32,
    element_bytes: u32,
    is_float: u32,
    poison: u32,
}

// Starts as zeros.
struct Tally {
    differing: atomic<u32>,
    unwritten: atomic<u32>,
    first_inverted: atomic<u32>,
    // A driver may drop a dispatch, and zeros alone must not mean that all is well.
    finished: u32,
}

@group(0) @binding(0) var<uniform> shape: Shape;
@group(0) @binding(1) var<storage, read> actual: array<u32>;
@group(0) @binding(2) var<storage, read> low: array<u32>;
@group(0) @binding(3) var<storage, read> high: array<u32>;
@group(0) @binding(4) var<storage, read_write> tally: Tally;

const WORKGROUP = 64u;
const PER_THREAD = 16u;
const SIGN = 0x80000000u;

// The bits of element `i`, moved to the top of a pair, from the words that hold it.
fn bits_of(leading: u32, trailing: u32, i: u32) -> vec2u {
    let half = select(leading << 16u, leading & 0xFFFF0000u, i % 2u == 1u);
    return vec2(
        select(leading, half, shape.element_bytes == 2u),
        select(0u, trailing, shape.element_bytes == 8u),
    );
}

// A pair that sorts as the element's value does. NaNs sort beyond the infinities, so they fall
// outside any bounds.
fn sort_key(bits: vec2u) -> vec2u {
    let is_negative = bits.x >= SIGN && any(bits != vec2(SIGN, 0u));
    let key = select(vec2(bits.x | SIGN, bits.y), ~bits, is_negative);
    return select(bits, key, shape.is_float == 1u);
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
    let is_wide = u32(shape.element_bytes == 8u);
    let is_narrow = u32(shape.element_bytes == 2u);
    var differing = 0u;
    var unwritten = 0u;
    var first = 0xFFFFFFFFu;
    for (var i = start + thread; i < end; i += WORKGROUP) {
        let trailing = (i << is_wide) >> is_narrow;
        let leading = trailing + is_wide;
        let bits = bits_of(actual[leading], actual[trailing], i);
        let least = sort_key(bits_of(low[leading], low[trailing], i));
        let most = sort_key(bits_of(high[leading], high[trailing], i));
        if is_below(sort_key(bits), least) || is_below(most, sort_key(bits)) {
            differing++;
            unwritten += u32(all(bits == bits_of(shape.poison, shape.poison, i)));
            first = min(first, i);
        }
    }
    if differing > 0u {
        atomicAdd(&tally.differing, differing);
        atomicAdd(&tally.unwritten, unwritten);
        atomicMax(&tally.first_inverted, ~first);
    }
    if thread == 0u && start < end && end == shape.count {
        tally.finished = 1u;
    }
}
