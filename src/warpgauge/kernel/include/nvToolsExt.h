// CUDA 13 keeps NVTX only under nvtx3/. Without that, the plain ranges and marks do nothing, as when no tool listens.
#pragma once
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#include <stdint.h>

typedef uint64_t nvtxRangeId_t;
static inline int nvtxRangePushA(const char* message) { return -2; }  // NVTX_NO_PUSH_POP_TRACKING
static inline int nvtxRangePop(void) { return -2; }
static inline nvtxRangeId_t nvtxRangeStartA(const char* message) { return 0; }
static inline void nvtxRangeEnd(nvtxRangeId_t range) {}
static inline void nvtxMarkA(const char* message) {}
#define nvtxRangePush nvtxRangePushA
#define nvtxRangeStart nvtxRangeStartA
#define nvtxMark nvtxMarkA
#endif
