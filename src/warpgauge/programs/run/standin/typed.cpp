// The calls that need the headers' struct layouts, or pass structs by value. Each hands Python plain words.
#include <cuda_runtime_api.h>

#include "channel.h"

#define SAME_CALL(name, other) [[gnu::alias(#name)]] decltype(name) other;

namespace {

cudaError_t invalid_value() { return ask("invalidValue"); }

struct ErrorText {
    int code;
    const char *name, *message;
};

const ErrorText error_texts[] = {
#include "errors.inc"
};

ErrorText text_of(cudaError_t error) {
    for (const ErrorText& text : error_texts)
        if (text.code == error) return text;
    return {error, "unrecognized error code", "unrecognized error code"};
}

// A launch's arguments may launch kernels themselves, so configurations nest.
constexpr int most_configurations = 64;
thread_local cudaLaunchConfig_t configurations[most_configurations];
thread_local int pushed;

// Python reads the last words as a Configuration.
template <class... Words>
cudaError_t ask_with_shape(const char* name, const cudaLaunchConfig_t& config, Words... words) {
    dim3 grid = config.gridDim, block = config.blockDim, cluster = {0, 0, 0};
    for (unsigned i = 0; i < config.numAttrs; i++) {
        const auto& [id, padding, value] = config.attrs[i];
        if (id == cudaLaunchAttributeClusterDimension)
            cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    }
    return ask(name, words..., grid.x, grid.y, grid.z, block.x, block.y, block.z, cluster.x, cluster.y, cluster.z,
               config.dynamicSmemBytes);
}

cudaError_t launch(const char* name, const cudaLaunchConfig_t* config, const void* function, void** arguments,
                   bool cooperative = false) {
    if (!config) return invalid_value();
    for (unsigned i = 0; i < config->numAttrs; i++) {
        const auto& [id, padding, value] = config->attrs[i];
        if (id == cudaLaunchAttributeCooperative) cooperative = value.cooperative;
        else if (id != cudaLaunchAttributeIgnore && id != cudaLaunchAttributeClusterDimension)
            ask("launchAttribute", id);
    }
    return ask_with_shape(name, *config, function, arguments, config->stream, cooperative);
}

char* corner(cudaPitchedPtr memory, cudaPos at) {
    return (char*)memory.ptr + (at.z * memory.ysize + at.y) * memory.pitch + at.x;
}

cudaError_t copy_3d(const char* name, const cudaMemcpy3DParms* p, cudaStream_t stream) {
    if (!p) return invalid_value();
    if (p->srcArray || p->dstArray) return ask("cudaMemcpy3D (with an array)", p->dstPtr.ptr);
    return ask(name, corner(p->dstPtr, p->dstPos), p->dstPtr.pitch, p->dstPtr.ysize, corner(p->srcPtr, p->srcPos),
               p->srcPtr.pitch, p->srcPtr.ysize, p->extent.width, p->extent.height, p->extent.depth, p->kind, stream);
}

cudaError_t fill_3d(const char* name, cudaPitchedPtr memory, int value, cudaExtent extent, cudaStream_t stream) {
    return ask(name, memory.ptr, memory.pitch, memory.ysize, value, extent.width, extent.height, extent.depth, stream);
}

}  // namespace

extern "C" {

const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }

const char* cudaGetErrorString(cudaError_t error) { return text_of(error).message; }

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
    if (pushed == most_configurations) return invalid_value();
    configurations[pushed++] = {grid, block, shared_bytes, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, cudaStream_t* stream) {
    if (!pushed) return cudaErrorMissingConfiguration;
    const cudaLaunchConfig_t& top = configurations[--pushed];
    *grid = top.gridDim, *block = top.blockDim, *shared_bytes = top.dynamicSmemBytes, *stream = top.stream;
    return cudaSuccess;
}

// Each of these calls has a second form, for code that is compiled with a default stream for each thread. Its name
// ends in _ptsz if it takes a stream, and else in _ptds.
#define CALLS_WITH_DEFAULT_STREAM(SZ, DS)                                                                           \
    cudaError_t cudaLaunchKernel##SZ(const void* function, dim3 grid, dim3 block, void** arguments,                 \
                                     size_t shared_bytes, cudaStream_t stream) {                                    \
        cudaLaunchConfig_t config = {grid, block, shared_bytes, stream};                                            \
        return launch("cudaLaunchKernel" #SZ, &config, function, arguments);                                        \
    }                                                                                                               \
    cudaError_t cudaLaunchCooperativeKernel##SZ(const void* function, dim3 grid, dim3 block, void** arguments,      \
                                                size_t shared_bytes, cudaStream_t stream) {                         \
        cudaLaunchConfig_t config = {grid, block, shared_bytes, stream};                                            \
        return launch("cudaLaunchKernel" #SZ, &config, function, arguments, true);                                  \
    }                                                                                                               \
    cudaError_t cudaLaunchKernelExC##SZ(const cudaLaunchConfig_t* config, const void* function, void** arguments) { \
        return launch("cudaLaunchKernel" #SZ, config, function, arguments);                                         \
    }                                                                                                               \
    cudaError_t cudaMemcpy3D##DS(const cudaMemcpy3DParms* p) { return copy_3d(__func__, p, nullptr); }              \
    cudaError_t cudaMemcpy3DAsync##SZ(const cudaMemcpy3DParms* p, cudaStream_t stream) {                            \
        return copy_3d(__func__, p, stream);                                                                        \
    }                                                                                                               \
    cudaError_t cudaMemset3D##DS(cudaPitchedPtr memory, int value, cudaExtent extent) {                             \
        return fill_3d(__func__, memory, value, extent, nullptr);                                                   \
    }                                                                                                               \
    cudaError_t cudaMemset3DAsync##SZ(cudaPitchedPtr memory, int value, cudaExtent extent, cudaStream_t stream) {   \
        return fill_3d(__func__, memory, value, extent, stream);                                                    \
    }

CALLS_WITH_DEFAULT_STREAM(, )
CALLS_WITH_DEFAULT_STREAM(_ptsz, _ptds)

// A kernel's handle is its host function's address, so the launch by handle is the same call.
SAME_CALL(cudaLaunchKernel, __cudaLaunchKernel)
SAME_CALL(cudaLaunchKernel_ptsz, __cudaLaunchKernel_ptsz)

cudaError_t cudaOccupancyMaxActiveClusters(int* out, const void* function, const cudaLaunchConfig_t* config) {
    return config ? ask_with_shape(__func__, *config, out, function) : invalid_value();
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* out, const void* function, const cudaLaunchConfig_t* config) {
    return config ? ask_with_shape(__func__, *config, out, function) : invalid_value();
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* out, const void* function) {
    if (!out) return invalid_value();
    *out = {};
    return ask(__func__, function, &out->sharedSizeBytes, &out->constSizeBytes, &out->localSizeBytes,
               &out->maxThreadsPerBlock, &out->numRegs, &out->ptxVersion, &out->binaryVersion,
               &out->maxDynamicSharedSizeBytes, &out->preferredShmemCarveout, &out->clusterDimMustBeSet,
               &out->requiredClusterWidth, &out->requiredClusterHeight, &out->requiredClusterDepth,
               &out->clusterSchedulingPolicyPreference, &out->nonPortableClusterSizeAllowed);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* out, const void* pointer) {
    if (!out) return invalid_value();
    memset(out, 0, offsetof(cudaPointerAttributes, reserved));  // CUDA 12's struct ends there
    return ask(__func__, pointer, &out->type, &out->device, &out->devicePointer, &out->hostPointer);
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* out, cudaExtent extent) {
    if (!out) return invalid_value();
    *out = {nullptr, 0, extent.width, extent.height};
    return cudaMallocPitch(&out->ptr, &out->pitch, extent.width, extent.height * extent.depth);
}

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
    return {x, y, z, w, kind};
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* out, int device) {
    if (!out) return invalid_value();
    int values[cudaDevAttrMax];
    *out = {};
    if (auto error = ask(__func__, device, out->name, sizeof out->name, &out->totalGlobalMem, values, cudaDevAttrMax))
        return error;
#define PROPERTY(field, attribute) out->field = decltype(+out->field)(values[cudaDevAttr##attribute]);
#include "properties.inc"
    PROPERTY(deviceNumaId, NumaId)  // which CUDA 12 lacks
    return cudaSuccess;
}
}
