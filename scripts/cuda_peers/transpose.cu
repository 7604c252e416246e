// Bit transposes of 32x32 blocks, with the salted repeats of shaders/transpose.

constexpr unsigned SALT = 0x9E3779B9u;
constexpr unsigned ALL_LANES = 0xFFFFFFFFu;

__device__ constexpr unsigned low_columns(unsigned distance) {
    return 0xFFFFFFFFu / ((1u << distance) + 1u);
}

// The textbook kernel: a row per lane, which shifts its partner's row one way or the other.
extern "C" __global__ void classic(const unsigned* src, unsigned* dst, unsigned repeats) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned salt = index % 32 == 0 ? SALT : 0;
    unsigned row = src[index];
    for (unsigned i = 0; i < repeats; i++) {
        row ^= i * salt;
#pragma unroll
        for (unsigned distance = 16; distance > 0; distance /= 2) {
            const unsigned other = __shfl_xor_sync(ALL_LANES, row, distance);
            const bool is_upper = (index & distance) == 0;
            const unsigned keep = is_upper ? low_columns(distance) : ~low_columns(distance);
            const unsigned moved = is_upper ? other << distance : other >> distance;
            row = (row & keep) | (moved & ~keep);
        }
    }
    dst[index] = row;
}

struct alignas(ROWS < 4 ? 4 * ROWS : 16) Rows {
    unsigned row[ROWS];
};

struct Masks {
    unsigned low[5];
};

// shuffle.wgsl with ROWS rows per lane, and register.wgsl when ROWS is 32.
extern "C" __global__ void port(const Rows* src, Rows* dst, unsigned repeats, Masks masks) {
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned salt = thread * ROWS % 32 == 0 ? SALT : 0;
    Rows held = src[thread];
    unsigned* rows = held.row;
    for (unsigned i = 0; i < repeats; i++) {
        rows[0] ^= i * salt;
#pragma unroll
        for (unsigned stage = 0; stage < 5; stage++) {
            const unsigned distance = 16 >> stage, low = masks.low[stage];
#pragma unroll
            for (unsigned r = 0; r < ROWS; r++) {
                if (distance >= ROWS) {
                    const bool is_upper = (thread & (distance / ROWS)) == 0;
                    const unsigned keep = low ^ (is_upper ? 0 : ~0u);
                    const unsigned other = __shfl_xor_sync(ALL_LANES, rows[r], distance / ROWS);
                    const unsigned moved = other * (is_upper ? 1u << distance : 1) >> (is_upper ? 0 : distance);
                    rows[r] = (rows[r] & keep) | (moved & ~keep);
                } else if ((r & distance) == 0) {
                    const unsigned lower = rows[r + distance];
                    const unsigned swapped = ((rows[r] >> distance) & low) | (lower & ~low);
                    rows[r] += (lower - swapped) << distance;
                    rows[r + distance] = swapped;
                }
            }
        }
    }
    dst[thread] = held;
}
