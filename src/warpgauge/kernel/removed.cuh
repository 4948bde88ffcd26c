// What CUDA 13 removed and older programs still use. Each part is switched on only for a source that needs it.
#pragma GCC system_header
#include <cuda_runtime_api.h>

#ifdef WARPGAUGE_THREAD_CALLS
#define cudaThreadSynchronize cudaDeviceSynchronize
#define cudaThreadExit cudaDeviceReset
#define cudaThreadSetLimit cudaDeviceSetLimit
#define cudaThreadGetLimit cudaDeviceGetLimit
#define cudaThreadSetCacheConfig cudaDeviceSetCacheConfig
#define cudaThreadGetCacheConfig cudaDeviceGetCacheConfig
#endif

#if defined(WARPGAUGE_DEVICE_PROPERTIES) && defined(__cplusplus)
struct cudaDevicePropWithRemovedFields : cudaDeviceProp {
    int clockRate, memoryClockRate, deviceOverlap, computeMode, kernelExecTimeoutEnabled, maxTexture1DLinear;
    int singleToDoublePrecisionPerfRatio, cooperativeMultiDeviceLaunch;
};

inline cudaError_t cudaGetDeviceProperties(cudaDevicePropWithRemovedFields* properties, int device) {
    cudaError_t status = cudaGetDeviceProperties(static_cast<cudaDeviceProp*>(properties), device);
    if (status != cudaSuccess) return status;
    const struct { int* field; cudaDeviceAttr attribute; } fields[] = {
        {&properties->clockRate, cudaDevAttrClockRate},
        {&properties->memoryClockRate, cudaDevAttrMemoryClockRate},
        {&properties->deviceOverlap, cudaDevAttrGpuOverlap},
        {&properties->computeMode, cudaDevAttrComputeMode},
        {&properties->kernelExecTimeoutEnabled, cudaDevAttrKernelExecTimeout},
        {&properties->maxTexture1DLinear, cudaDevAttrMaxTexture1DLinearWidth},
        {&properties->singleToDoublePrecisionPerfRatio, cudaDevAttrSingleToDoublePrecisionPerfRatio},
    };
    for (unsigned i = 0; i < sizeof fields / sizeof *fields && status == cudaSuccess; i++)
        status = cudaDeviceGetAttribute(fields[i].field, fields[i].attribute, device);
    properties->cooperativeMultiDeviceLaunch = 0;  // CUDA 13 has no such launch
    return status;
}
#define cudaDeviceProp cudaDevicePropWithRemovedFields
#endif

#if defined(WARPGAUGE_MANAGED_HINTS) && defined(__cplusplus)
inline cudaMemLocation cudaMemLocationOfDevice(int device) {
    cudaMemLocation location = {cudaMemLocationTypeDevice, device};
    if (device == cudaCpuDeviceId) location.type = cudaMemLocationTypeHost, location.id = 0;
    return location;
}

inline cudaError_t cudaMemPrefetchAsync(const void* address, size_t bytes, int device, cudaStream_t stream = 0) {
    return cudaMemPrefetchAsync(address, bytes, cudaMemLocationOfDevice(device), 0, stream);
}

inline cudaError_t cudaMemAdvise(const void* address, size_t bytes, cudaMemoryAdvise advice, int device) {
    return cudaMemAdvise(address, bytes, advice, cudaMemLocationOfDevice(device));
}
#endif

// Before Volta these acted on the lanes that were active. As macros, they count towards the caller's line.
#if defined(WARPGAUGE_WARP_CALLS) && defined(__CUDACC__)
#define __shfl(...) __shfl_sync(__activemask(), __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(__activemask(), __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(__activemask(), __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(__activemask(), __VA_ARGS__)
#define __ballot(...) __ballot_sync(__activemask(), __VA_ARGS__)
#define __any(...) __any_sync(__activemask(), __VA_ARGS__)
#define __all(...) __all_sync(__activemask(), __VA_ARGS__)
#endif
