// STEPS steps of 2-D heat diffusion in one launch, as in shaders/diffusion/fused-*.wgsl. A block walks
// down a strip. A block of one warp gets west and east by shuffle, and a larger one through shared memory.

constexpr unsigned HALO = (STEPS + POINTS - 1) / POINTS * POINTS;
constexpr unsigned STORED_COLUMNS = THREADS * POINTS - 2 * HALO;
static_assert(THREADS == 32 || AHEAD % 2 == 0, "rows take turns with two buffers");

struct alignas(sizeof(float) * POINTS) Points {
    float at[POINTS];
};

struct Row {
    Points t, ci;
};

// ALIGNED says that nx is a multiple of POINTS.
__device__ Points load(const float* __restrict__ row, unsigned x, unsigned nx) {
#if ALIGNED
    return *reinterpret_cast<const Points*>(row + min(x, nx - POINTS));
#else
    Points points;
#pragma unroll
    for (int i = 0; i < POINTS; i++) points.at[i] = row[min(x + i, nx - 1)];
    return points;
#endif
}

__device__ void store(float* __restrict__ row, unsigned x, unsigned nx, Points points) {
    if (ALIGNED && x > 0 && x + POINTS < nx) {
        *reinterpret_cast<Points*>(row + x) = points;
        return;
    }
#pragma unroll
    for (int i = 0; i < POINTS; i++) {
        if (x + i - 1 < nx - 2) row[x + i] = points.at[i];
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, 1) fused(
    const float* __restrict__ t, const float* __restrict__ ci, float* __restrict__ next,
    float weight_x, float weight_y, unsigned nx, unsigned ny, unsigned most_rows) {
    __shared__ float firsts[2][STEPS][THREADS], lasts[2][STEPS][THREADS];
    const unsigned thread = threadIdx.x;
    const unsigned x = blockIdx.x * STORED_COLUMNS + thread * POINTS - HALO;
    const bool is_halo = thread * POINTS - HALO >= STORED_COLUMNS;
    const unsigned top = 1 + blockIdx.y * most_rows, rows = min(most_rows, ny - 1 - top);
    const float ratio = weight_x / weight_y, own_weight = -2 - 2 * ratio;
    const auto load_row = [=](unsigned y) {
        const unsigned first = min(y, ny - 1) * nx;
        return Row{load(t + first, x, nx), load(ci + first, x, nx)};
    };

    Points north[STEPS] = {};
    Row centre[STEPS] = {}, ahead[AHEAD];
    const unsigned start = top - STEPS;
#pragma unroll
    for (int i = 0; i < AHEAD; i++) ahead[i] = load_row(start + i);
#pragma unroll 1
    for (unsigned walked = 0; walked < rows + 2 * STEPS; walked += AHEAD) {
#pragma unroll
        for (int turn = 0; turn < AHEAD; turn++) {
            const unsigned y = start + walked + turn;
            Row south = ahead[turn];
            ahead[turn] = load_row(y + AHEAD);
#pragma unroll
            for (int i = 0; i < POINTS; i++) {
                const bool is_interior = y - 1 < ny - 2 && x + i - 1 < nx - 2;
                south.ci.at[i] = is_interior ? weight_y * south.ci.at[i] : 0;
            }
            if (THREADS > 32) {
#pragma unroll
                for (int step = 0; step < STEPS; step++) {
                    firsts[turn % 2][step][thread] = centre[step].t.at[0];
                    if (POINTS > 1) lasts[turn % 2][step][thread] = centre[step].t.at[POINTS - 1];
                }
                __syncthreads();
            }
#pragma unroll
            for (int step = 0; step < STEPS; step++) {
                const Row own = centre[step];
                float line[POINTS + 2];
#pragma unroll
                for (int i = 0; i < POINTS; i++) line[i + 1] = own.t.at[i];
                if (THREADS > 32) {
                    line[0] = (POINTS > 1 ? lasts : firsts)[turn % 2][step][(thread - 1) % THREADS];
                    line[POINTS + 1] = firsts[turn % 2][step][(thread + 1) % THREADS];
                } else {
                    line[0] = __shfl_up_sync(~0u, line[POINTS], 1);
                    line[POINTS + 1] = __shfl_down_sync(~0u, line[1], 1);
                }
                Row advanced = own;
#pragma unroll
                for (int i = 0; i < POINTS; i++) {
                    const float change = (north[step].at[i] + south.t.at[i]) +
                                         ratio * (line[i] + line[i + 2]) + own_weight * line[i + 1];
                    advanced.t.at[i] += own.ci.at[i] * change;
                }
                north[step] = own.t;
                centre[step] = south;
                south = advanced;
            }
            if (!is_halo && y - STEPS - top < rows) store(next + (y - STEPS) * nx, x, nx, south.t);
        }
    }
}
