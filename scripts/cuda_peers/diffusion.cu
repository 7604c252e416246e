// One step of 2-D heat diffusion, as in shaders/diffusion.

struct Step {
    Real weight_x, weight_y;

    __device__ Real operator()(Real centre, Real west, Real east, Real north, Real south, Real c) const {
        const Real across = (west - centre) + (east - centre);
        const Real down = (north - centre) + (south - centre);
        return centre + c * (weight_x * across + weight_y * down);
    }
};

#define ARGUMENTS                                                                          \
    const Real* __restrict__ t, const Real* __restrict__ ci, Real* __restrict__ next, \
        Real weight_x, Real weight_y, unsigned nx, unsigned ny

extern "C" __global__ void plain(ARGUMENTS) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x > 0 && x < nx - 1 && y > 0 && y < ny - 1) {
        const unsigned i = y * nx + x;
        next[i] = Step{weight_x, weight_y}(t[i], t[i - 1], t[i + 1], t[i - nx], t[i + nx], ci[i]);
    }
}

// shuffle.wgsl, or with SHUFFLE = 0, rows.wgsl.
extern "C" __global__ void port(ARGUMENTS) {
    const auto index = [=](unsigned x, unsigned y) { return min(y, ny - 1) * nx + min(x, nx - 1); };
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned y = (blockIdx.y * blockDim.y + threadIdx.y) * ROWS;
    const bool is_first = threadIdx.x % 32 == 0, is_last = threadIdx.x % 32 == 31;
    Real column[ROWS + 2], c[ROWS], outside[ROWS] = {};
#pragma unroll
    for (int i = 0; i < ROWS + 2; i++) column[i] = t[index(x, y + i - 1)];
#pragma unroll
    for (int i = 0; i < ROWS; i++) c[i] = ci[index(x, y + i)];
    if (SHUFFLE && (is_first || is_last)) {
#pragma unroll
        for (int i = 0; i < ROWS; i++) outside[i] = t[index(is_first ? x - 1 : x + 1, y + i)];
    }
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        Real west, east;
        if (SHUFFLE) {
            west = __shfl_up_sync(~0u, column[i + 1], 1);
            east = __shfl_down_sync(~0u, column[i + 1], 1);
            west = is_first ? outside[i] : west;
            east = is_last ? outside[i] : east;
        } else {
            west = t[index(x - 1, y + i)];
            east = t[index(x + 1, y + i)];
        }
        c[i] = Step{weight_x, weight_y}(column[i + 1], west, east, column[i], column[i + 2], c[i]);
    }
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
        if (x > 0 && x < nx - 1 && y + i > 0 && y + i < ny - 1) next[(y + i) * nx + x] = c[i];
    }
}
