// Fills a buffer with one word, after some leading zeros.

struct Fill {
    count: u32,
    zeros: u32,
    // The word after the zeros may begin with one more element of 16 bits.
    first_word_mask: u32,
    word: u32,
}

@group(0) @binding(0) var<uniform> fill: Fill;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;

const WORKGROUP = 64u;
const PER_THREAD = 16u;

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let first = (group.y * groups.x + group.x) * WORKGROUP * PER_THREAD;
    let end = min(first + WORKGROUP * PER_THREAD, fill.count);
    for (var i = first + thread; i < end; i += WORKGROUP) {
        let word = select(fill.word, fill.word & fill.first_word_mask, i == fill.zeros);
        words[i] = select(word, 0u, i < fill.zeros);
    }
}
