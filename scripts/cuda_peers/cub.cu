// CUB's device-wide sum and scan, for ctypes. With no `temporary`, each only sets `bytes`.

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

extern "C" int sum(void* temporary, size_t* bytes, const float* src, float* dst, int n, cudaStream_t stream) {
    return cub::DeviceReduce::Sum(temporary, *bytes, src, dst, n, stream);
}

extern "C" int scan(void* temporary, size_t* bytes, const unsigned* src, unsigned* dst, int n, cudaStream_t stream) {
    return cub::DeviceScan::InclusiveSum(temporary, *bytes, src, dst, n, stream);
}
