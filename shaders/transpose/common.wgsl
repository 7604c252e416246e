// A matrix is 32 words: word i is row i, and bit j is column j. Each BLOCK x BLOCK block is
// transposed in place. LANES threads share a band of BLOCK rows, ROWS rows each.

struct Params {
    total_rows: u32,
    repeats: u32,
    // The low columns of each swap: 0x0000FFFF, 0x00FF00FF, 0x0F0F0F0F, 0x33333333, 0x55555555.
    // Given them as constants, NVIDIA's compiler spends two instructions on each blend, not one.
    low16: u32,
    low8: u32,
    low4: u32,
    low2: u32,
    low1: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> src: array<Chunk>;
@group(0) @binding(2) var<storage, read_write> dst: array<Chunk>;

const LANES = BLOCK / ROWS;

// The loops over rows are written out for these values.
const_assert ROWS == {{ ROWS }}u && BLOCK == {{ BLOCK }}u;

var<private> rows: array<u32, ROWS>;

// Repeat i first XORs i times this into the thread's first row. The output then depends on every
// repeat, and no compiler can shorten the loop. Only row 0 of a matrix is salted.
fn salt(first_row: u32) -> u32 {
    return select(0u, 0x9E3779B9u, first_row % 32u == 0u);
}
