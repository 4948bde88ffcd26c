// Written for a toolkit before CUDA 13.
#include <cuda_profiler_api.h>
#include <nvToolsExt.h>

__global__ void vote(int* data) {
    int value = __shfl_down(data[threadIdx.x], 1);
    data[threadIdx.x] = __ballot(value > 0) + __any(value > 1);
}

int main() {
    struct cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    int clockRate = properties.clockRate + properties.deviceOverlap, *data;
    cudaMallocManaged(&data, 128);
    cudaMemAdvise(data, 128, cudaMemAdviseSetReadMostly, 0);
    cudaMemPrefetchAsync(data, 128, cudaCpuDeviceId);
    cudaProfilerStart();
    nvtxRangePush("vote");
    vote<<<1, 32>>>(data);
    nvtxRangePop();
    return cudaThreadSynchronize() + cudaThreadExit() + !clockRate;
}
