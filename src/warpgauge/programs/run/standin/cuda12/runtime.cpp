// The calls of CUDA 12's runtime that differ from CUDA 13's in more than their names. exports.py lists the others.
#include <stddef.h>

#include "device_prop.h"
#include "newer.h"

NEWER(cudaDeviceGetAttribute)
NEWER(cudaGetDeviceProperties)
NEWER(cudaGraphAddDependencies)
NEWER(cudaGraphAddNode)
NEWER(cudaGraphGetEdges)
NEWER(cudaGraphNodeGetDependencies)
NEWER(cudaGraphNodeGetDependentNodes)
NEWER(cudaGraphRemoveDependencies)
NEWER(cudaMemAdvise)
NEWER(cudaRuntimeGetVersion)
FORWARD(invalidConfiguration)

namespace {

constexpr int runtime_version = 12090;
constexpr Word none = 0;  // for the edge data that CUDA 13 added, and for outputs that are not wanted

int attribute(cudaDeviceAttr which) {
    int value = 0;
    newer_cudaDeviceGetAttribute(Word(&value), which, 0);
    return value;
}

// The attributes for y and z follow that for x.
bool fits(dim3 shape, cudaDeviceAttr most_x) {
    unsigned sizes[] = {shape.x, shape.y, shape.z};
    for (int axis = 0; axis < 3; axis++)
        if (sizes[axis] == 0 || sizes[axis] > unsigned(attribute(cudaDeviceAttr(most_x + axis)))) return false;
    return true;
}

// CUDA 12 has an error of its own for a grid or a block that no kernel could have.
cudaError_t launch_error(cudaError_t error, dim3 grid, dim3 block) {
    if (error != cudaErrorInvalidValue) return error;
    bool is_possible = fits(grid, cudaDevAttrMaxGridDimX) && fits(block, cudaDevAttrMaxBlockDimX) &&
                       block.x * block.y * block.z <= unsigned(attribute(cudaDevAttrMaxThreadsPerBlock));
    return is_possible ? error : cudaError_t(CALL_FORWARDED(invalidConfiguration, 0));
}

cudaMemLocation location_of(int device) {
    return device == cudaCpuDeviceId ? cudaMemLocation{cudaMemLocationTypeHost, 0}
                                     : cudaMemLocation{cudaMemLocationTypeDevice, device};
}

// SIZE_MAX says that no particular copy of the batch is known to be at fault.
cudaError_t batch_error(cudaError_t error, size_t* failed_index) {
    if (error && failed_index) *failed_index = SIZE_MAX;
    return error;
}

}  // namespace

extern "C" {

void warpgauge_cuda_12() {}  // by which redirect.cpp knows this library

cudaError_t cudaRuntimeGetVersion(int* out) {
    cudaError_t error = newer_cudaRuntimeGetVersion(Word(out));
    if (!error) *out = runtime_version;
    return error;
}

cudaError_t cudaGetDeviceProperties_v2(DeviceProp12* out, int device) {
    cudaDeviceProp newer;
    if (auto error = newer_cudaGetDeviceProperties(Word(out ? &newer : nullptr), device)) return error;
    *out = {};
    memcpy(out->name, newer.name, sizeof out->name);
    out->totalGlobalMem = newer.totalGlobalMem;
#define PROPERTY(field, attribute) out->field = newer.field;
#include "../properties.inc"
    out->clockRate = attribute(cudaDevAttrClockRate);
    out->memoryClockRate = attribute(cudaDevAttrMemoryClockRate);
    out->deviceOverlap = attribute(cudaDevAttrGpuOverlap);
    out->maxTexture1DLinear = attribute(cudaDevAttrMaxTexture1DLinearWidth);
    out->singleToDoublePrecisionPerfRatio = attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio);
    out->cooperativeMultiDeviceLaunch = attribute(cudaDevAttrReserved96);
    return cudaSuccess;
}

// Under this name it fills CUDA 11's shorter struct.
cudaError_t cudaGetDeviceProperties(void* out, int device) {
    DeviceProp12 whole;
    if (auto error = cudaGetDeviceProperties_v2(out ? &whole : nullptr, device)) return error;
    memcpy(out, &whole, offsetof(DeviceProp12, hostRegisterSupported));
    return cudaSuccess;
}

cudaError_t cudaMemAdvise(Word address, size_t bytes, int advice, int device) {
    return newer_cudaMemAdvise(address, bytes, advice, location_of(device));
}

cudaError_t cudaGraphAddDependencies(Word graph, Word from, Word to, size_t count) {
    return newer_cudaGraphAddDependencies(graph, from, to, none, count);
}

cudaError_t cudaGraphRemoveDependencies(Word graph, Word from, Word to, size_t count) {
    return newer_cudaGraphRemoveDependencies(graph, from, to, none, count);
}

cudaError_t cudaGraphGetEdges(Word graph, Word from, Word to, size_t* count) {
    return newer_cudaGraphGetEdges(graph, from, to, none, count);
}

cudaError_t cudaGraphNodeGetDependencies(Word node, Word nodes, size_t* count) {
    return newer_cudaGraphNodeGetDependencies(node, nodes, none, count);
}

cudaError_t cudaGraphNodeGetDependentNodes(Word node, Word nodes, size_t* count) {
    return newer_cudaGraphNodeGetDependentNodes(node, nodes, none, count);
}

cudaError_t cudaGraphAddNode(Word out, Word graph, Word after, size_t count, Word parameters) {
    return newer_cudaGraphAddNode(out, graph, after, none, count, parameters);
}

#define LAUNCH(name)                                                                                             \
    NEWER(name)                                                                                                  \
    cudaError_t name(Word function, dim3 grid, dim3 block, void** arguments, size_t shared_bytes, Word stream) { \
        return launch_error(newer_##name(function, grid, block, arguments, shared_bytes, stream), grid, block);  \
    }

// Each of these has a second form, for code that is compiled with a default stream for each thread.
#define CALLS_WITH_DEFAULT_STREAM(SZ)                                                                              \
    LAUNCH(cudaLaunchKernel##SZ)                                                                                   \
    LAUNCH(__cudaLaunchKernel##SZ)                                                                                 \
    LAUNCH(cudaLaunchCooperativeKernel##SZ)                                                                        \
    NEWER(cudaLaunchKernelExC##SZ)                                                                                 \
    cudaError_t cudaLaunchKernelExC##SZ(const cudaLaunchConfig_t* config, Word function, void** arguments) {       \
        cudaError_t error = newer_cudaLaunchKernelExC##SZ(Word(config), function, arguments);                      \
        return config ? launch_error(error, config->gridDim, config->blockDim) : error;                            \
    }                                                                                                              \
    NEWER(cudaMemPrefetchAsync##SZ)                                                                                \
    cudaError_t cudaMemPrefetchAsync##SZ(Word address, size_t bytes, int device, Word stream) {                    \
        return newer_cudaMemPrefetchAsync##SZ(address, bytes, location_of(device), none, stream);                  \
    }                                                                                                              \
    NEWER(cudaStreamGetCaptureInfo##SZ)                                                                            \
    cudaError_t cudaStreamGetCaptureInfo##SZ(Word stream, Word status, Word id) {                                  \
        return newer_cudaStreamGetCaptureInfo##SZ(stream, status, id, none, none, none, none);                     \
    }                                                                                                              \
    cudaError_t cudaStreamGetCaptureInfo_v2##SZ(Word stream, Word status, Word id, Word graph, Word nodes,         \
                                                size_t* count) {                                                   \
        return newer_cudaStreamGetCaptureInfo##SZ(stream, status, id, graph, nodes, none, count);                  \
    }                                                                                                              \
    NEWER(cudaStreamUpdateCaptureDependencies##SZ)                                                                 \
    cudaError_t cudaStreamUpdateCaptureDependencies##SZ(Word stream, Word nodes, size_t count, unsigned flags) {   \
        return newer_cudaStreamUpdateCaptureDependencies##SZ(stream, nodes, none, count, flags);                   \
    }                                                                                                              \
    NEWER(cudaMemcpyBatchAsync##SZ)                                                                                \
    cudaError_t cudaMemcpyBatchAsync##SZ(Word targets, Word sources, Word sizes, size_t count, Word attributes,    \
                                         Word firsts, size_t kinds, size_t* failed, Word stream) {                 \
        return batch_error(                                                                                        \
            newer_cudaMemcpyBatchAsync##SZ(targets, sources, sizes, count, attributes, firsts, kinds, stream),     \
            failed);                                                                                               \
    }                                                                                                              \
    NEWER(cudaMemcpy3DBatchAsync##SZ)                                                                              \
    cudaError_t cudaMemcpy3DBatchAsync##SZ(size_t count, Word copies, size_t* failed, Word flags, Word stream) {   \
        return batch_error(newer_cudaMemcpy3DBatchAsync##SZ(count, copies, flags, stream), failed);                \
    }

CALLS_WITH_DEFAULT_STREAM()
CALLS_WITH_DEFAULT_STREAM(_ptsz)
}
