// The 3-D Laplacian, as in shaders/laplacian.

struct Weights {
    Real at[RADIUS + 1][4];
};

struct Grid {
    unsigned nx, ny, nz;

    __device__ unsigned index(unsigned x, unsigned y, unsigned z, unsigned vector = 1) const {
        const unsigned row = nx / vector;
        return min(z, nz - 1) * (ny * row) + min(y, ny - 1) * row + min(x, row - 1);
    }

    __device__ bool is_inside(unsigned x, unsigned y, unsigned z) const {
        return x >= RADIUS && x < nx - RADIUS && y >= RADIUS && y < ny - RADIUS && z >= RADIUS && z < nz - RADIUS;
    }
};

extern "C" __global__ void plain(const Real* __restrict__ u, Real* __restrict__ f, Weights w, Grid grid) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    if (!grid.is_inside(x, y, blockIdx.z)) return;
    const unsigned row = grid.nx, plane = grid.nx * grid.ny, i = blockIdx.z * plane + y * row + x;
    Real sum = w.at[0][0] * u[i];
#pragma unroll
    for (unsigned d = 1; d <= RADIUS; d++) {
        sum += w.at[d][0] * (u[i - d] + u[i + d]);
        sum += w.at[d][1] * (u[i - d * row] + u[i + d * row]);
        sum += w.at[d][2] * (u[i - d * plane] + u[i + d * plane]);
    }
    f[i] = sum;
}

#ifdef TY
// tiled.wgsl with ascending loads, or with BAND > 0, subdomain.wgsl.
extern "C" __global__ void tiled(const Real* __restrict__ u, Real* __restrict__ f, Weights w, Grid grid) {
    constexpr unsigned BAND_GROUPS = BAND ? BAND / (WY * TY) : 1;
    const unsigned across = gridDim.x / BAND_GROUPS;
    const unsigned group_y = BAND ? blockIdx.z * BAND_GROUPS + blockIdx.x / across : blockIdx.y;
    const unsigned x = (BAND ? blockIdx.x % across : blockIdx.x) * WX + threadIdx.x;
    const unsigned y = (group_y * WY + threadIdx.y) * TY;
    const unsigned z = (BAND ? blockIdx.y : blockIdx.z) * TZ;
    if (PREFETCH && x < TZ && threadIdx.y == 0) {
        const unsigned i = grid.index(0, y, z + x + PREFETCH);
        if (u[i] == f[i]) f[i] = u[i];
    }
    Real sums[TZ][TY] = {};
#pragma unroll
    for (int k = -RADIUS; k < TZ + RADIUS; k++)
#pragma unroll
        for (int j = -RADIUS; j < TY + RADIUS; j++)
#pragma unroll
            for (int i = -RADIUS; i <= RADIUS; i++) {
                const Real value = u[grid.index(x + i, y + j, z + k)];  // dropped if no sum has it
#pragma unroll
                for (int tk = 0; tk < TZ; tk++)
#pragma unroll
                    for (int tj = 0; tj < TY; tj++) {
                        const int dx = abs(i), dy = abs(j - tj), dz = abs(k - tk);
                        if ((dx > 0) + (dy > 0) + (dz > 0) <= 1 && dy + dz <= RADIUS)
                            sums[tk][tj] += w.at[dx + dy + dz][dy ? 1 : dz ? 2 : 0] * value;
                    }
            }
#pragma unroll
    for (int k = 0; k < TZ; k++)
#pragma unroll
        for (int j = 0; j < TY; j++)
            if (grid.is_inside(x, y + j, z + k)) f[grid.index(x, y + j, z + k)] = sums[k][j];
}
#endif

#ifdef DEPTH
struct alignas(16) Chunk {
    Real at[WIDTH];
};

// window.wgsl. RADIUS and nx must be multiples of WIDTH.
extern "C" __global__ void window(const Chunk* __restrict__ u, Chunk* __restrict__ f, Weights w, Grid grid) {
    constexpr int SIDE = RADIUS / WIDTH;
    const unsigned x = blockIdx.x * WX + threadIdx.x, y = (blockIdx.y * WY + threadIdx.y) * ROWS;
    const unsigned first_z = RADIUS + blockIdx.z * DEPTH, end_z = min(first_z + DEPTH, grid.nz - RADIUS);
    const auto load = [&](int dx, int dy, unsigned z) { return u[grid.index(x + dx, y + dy, z, WIDTH)]; };
    Chunk slots[ROWS][2 * RADIUS + 2];
#pragma unroll
    for (int slot = 0; slot <= 2 * RADIUS; slot++)
#pragma unroll
        for (int r = 0; r < ROWS; r++) slots[r][slot] = load(0, r, first_z + slot - RADIUS);
    for (unsigned z = first_z; z < end_z; z++) {
        Chunk rows[ROWS + 2 * RADIUS];
#pragma unroll
        for (int r = 0; r < ROWS; r++) slots[r][2 * RADIUS + 1] = load(0, r, min(z + 1, end_z - 1) + RADIUS);
#pragma unroll
        for (int r = -RADIUS; r < ROWS + RADIUS; r++)
            rows[r + RADIUS] = r >= 0 && r < ROWS ? slots[r][RADIUS] : load(0, r, z);
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            Chunk line[2 * SIDE + 1], sum;
#pragma unroll
            for (int dx = -SIDE; dx <= SIDE; dx++) line[dx + SIDE] = dx ? load(dx, r, z) : slots[r][RADIUS];
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                const auto along = [&](int by) { return line[(RADIUS + i + by) / WIDTH].at[(RADIUS + i + by) % WIDTH]; };
                sum.at[i] = w.at[0][0] * along(0);
#pragma unroll
                for (int d = 1; d <= RADIUS; d++) {
                    sum.at[i] += w.at[d][0] * (along(-d) + along(d));
                    sum.at[i] += w.at[d][1] * (rows[RADIUS + r - d].at[i] + rows[RADIUS + r + d].at[i]);
                    sum.at[i] += w.at[d][2] * (slots[r][RADIUS - d].at[i] + slots[r][RADIUS + d].at[i]);
                }
            }
            if (grid.is_inside(x * WIDTH, y + r, z)) f[grid.index(x, y + r, z, WIDTH)] = sum;
#pragma unroll
            for (int slot = 0; slot <= 2 * RADIUS; slot++) slots[r][slot] = slots[r][slot + 1];
        }
    }
}
#endif
