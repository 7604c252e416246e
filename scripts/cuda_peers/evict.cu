// Reads every word. None is zero, so the store only keeps the loads alive.
extern "C" __global__ void evict(uint4* words) {
    const uint4 quad = words[blockIdx.x * blockDim.x + threadIdx.x];
    if ((quad.x | quad.y | quad.z | quad.w) == 0) words[0].x = 1;
}
