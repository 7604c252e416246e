// A matrix is 32 words: word i is row i, and bit j is column j.
alias Chunk = {{ Chunk }};

struct Params {
    // 32 for each matrix.
    total_rows: u32,
    {% if not SHIP %}
    repeats: u32,
    // The low columns of each swap: 0x0000FFFF, 0x00FF00FF, 0x0F0F0F0F, 0x33333333, 0x55555555.
    // Given them as constants, NVIDIA's compiler spends two instructions on each blend, not one.
    low16: u32,
    low8: u32,
    low4: u32,
    low2: u32,
    low1: u32,
    {% endif %}
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> src: array<Chunk>;
@group(0) @binding(2) var<storage, read_write> dst: array<Chunk>;
