// Small uses of mbarriers, bulk copies and clusters, beside the whole kernels in validation/hopper.
#include <cooperative_groups.h>

#include <cuda/ptx>

#include "../../validation/hopper/async.cuh"

namespace ptx = cuda::ptx;

__global__ void places(int* out) {
    auto cluster = cooperative_groups::this_cluster();
    int* own = out + 6 * (blockIdx.x + gridDim.x * blockIdx.y);
    own[0] = cluster.block_rank(), own[1] = cluster.num_blocks(), own[2] = cluster.block_index().y;
    own[3] = __clusterIdx().x, own[4] = __clusterGridDimInClusters().x, own[5] = __clusterDimIsSpecified();
}

// Each block hands the next its number, by an asynchronous store, and four more by a bulk copy.
__global__ void __cluster_dims__(4) ring(int* out) {
    __shared__ __align__(16) int sent[4], received[8];
    __shared__ uint64_t full;
    auto cluster = cooperative_groups::this_cluster();
    int next = (cluster.block_rank() + 1) % 4;
    for (int i = 0; i < 4; ++i) sent[i] = 10 * blockIdx.x + i;
    init(&full, 1), publish(), cluster.sync();
    expect(&full, 20);
    uint64_t* theirs = cluster.map_shared_rank(&full, next);
    ptx::st_async(cluster.map_shared_rank(received + 4, next), int(blockIdx.x), theirs);
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_shared, cluster.map_shared_rank(received, next), sent, 16, theirs);
    wait(&full, 0);
    for (int i = 0; i < 5; ++i) out[5 * blockIdx.x + i] = received[i];
    cluster.sync();
}

// The blocks of a pair each fetch one row of eight, and send it to both.
__global__ void __cluster_dims__(2) shares(int* out, const __grid_constant__ CUtensorMap in) {
    __shared__ __align__(128) int rows[2][32];
    __shared__ uint64_t full;
    init(&full, 1), publish(), sync_cluster();
    expect(&full, 64);
    multicast_box(rows[blockIdx.x % 2], &in, 0, blockIdx.x, &full, 3);
    wait(&full, 0);
    for (int i = 0; i < 16; ++i) out[16 * blockIdx.x + i] = rows[i / 8][i % 8];
    sync_cluster();
}

__global__ void box(uint32_t* out, const __grid_constant__ CUtensorMap in, int x, int y, int z, int bytes) {
    __shared__ __align__(1024) uint32_t held[1024];
    __shared__ uint64_t full;
    init(&full, 1), publish(), expect(&full, bytes);
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, held, &in, {x, y, z}, &full);
    wait(&full, 0);
    for (int i = 0; i < bytes / 4; ++i) out[i] = held[i];
}

__global__ void sums(float* plain, const __grid_constant__ CUtensorMap boxed) {
    __shared__ __align__(128) float held[8];
    for (int i = 0; i < 8; ++i) held[i] = i;
    publish();
    ptx::cp_reduce_async_bulk(ptx::space_global, ptx::space_shared, ptx::op_add, plain, held, 32);
    ptx::cp_reduce_async_bulk_tensor(ptx::space_global, ptx::space_shared, ptx::op_add, &boxed, {0}, held);
    ptx::cp_async_bulk_commit_group(), wait_for_stores<0>();
}

// A look at a phase that only this thread can end must fail, and not wait for ever.
__global__ void peek(int* out, int arrivals) {
    __shared__ uint64_t barrier;
    init(&barrier, arrivals);
    out[0] = ptx::mbarrier_try_wait_parity(&barrier, 0), out[1] = ptx::mbarrier_test_wait_parity(&barrier, 1);
    uint64_t token = ptx::mbarrier_arrive(&barrier);
    while (!ptx::mbarrier_try_wait(&barrier, token)) {}
    out[2] = 7;
}

// Each lane copies a piece of its own, so the compiler makes a loop that takes one lane's operands at a time.
__global__ void pieces(int* out, const int* in) {
    __shared__ __align__(16) int held[4 * 32];
    __shared__ uint64_t full;
    if (threadIdx.x == 0) init(&full, 32), publish();
    __syncwarp();
    expect(&full, 16), load(held + 4 * threadIdx.x, in + 8 * threadIdx.x, 16, &full), wait(&full, 0);
    for (int i = threadIdx.x; i < 4 * 32; i += 32) out[i] = held[i];
}

// Pixels of a batch of images from (w, h, n) on, each displaced by (dw, dh).
__global__ void columns(int* out, const __grid_constant__ CUtensorMap in, int w, int h, int n, short dw, short dh, int bytes) {
    __shared__ __align__(128) int held[2048];
    __shared__ uint64_t full;
    init(&full, 1), publish(), expect(&full, bytes);
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {4, %2, %3, %4}], [%5], {%6, %7};" ::"r"(shared_address(held)),
                 "l"(&in), "r"(w), "r"(h), "r"(n), "r"(shared_address(&full)), "h"(dw), "h"(dh)
                 : "memory");
    wait(&full, 0);
    for (int i = 0; i < bytes / 4; ++i) out[i] = held[i];
}

__global__ void map_alone(const __grid_constant__ CUtensorMap in) {}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// Nothing but a matrix product keeps the first warp from looking before the others have arrived.
__global__ void meeting(int* out, float* sum, int warps) {
    __shared__ uint64_t barrier;
    if (threadIdx.x == 0) init(&barrier, 3);
    __syncthreads();
    if (threadIdx.x % 32 == 0 && threadIdx.x > 0) ptx::mbarrier_arrive(&barrier);
    if (threadIdx.x >= 32 * warps) wait(&barrier, 1 - warps % 2), wait(&barrier, warps % 2);
    float a = 0, b = 0, c = 0, d = 0;
    asm volatile("wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "+f"(a), "+f"(b), "+f"(c), "+f"(d) : "l"(0ull) : "memory");
    if (threadIdx.x == 0) *out = ptx::mbarrier_test_wait_parity(&barrier, 0), *sum = a + b + c + d;
}
#endif

__global__ void again(const __grid_constant__ CUtensorMap in, int boxes) {
    __shared__ __align__(1024) char held[256 * 128];
    __shared__ uint64_t full;
    init(&full, 1), publish(), expect(&full, boxes * sizeof held);
#pragma unroll 1
    for (int i = 0; i < boxes; ++i) load_box(held, &in, 0, 0, &full);
    wait(&full, 0);
}

// Asks about each copy before a long sum. The answer is needed after that if EARLY, and else at once.
template <int EARLY>
__global__ void overlap(float* out, const char* in) {
    __shared__ __align__(128) char held[128];
    __shared__ uint64_t full;
    init(&full, 1), publish();
    float x = *out;
#pragma unroll 1
    for (int i = 0; i < 100; ++i) {
        expect(&full, 128), load(held, in + 4096 * i, 128, &full);
        if (!EARLY) wait(&full, i % 2), x += *(volatile char*)held;
        bool ready = ptx::mbarrier_try_wait_parity(&full, i % 2);
#pragma unroll
        for (int step = 0; step < 128; ++step) asm volatile("fma.rn.f32 %0, %0, %0, %0;" : "+f"(x));
        if (!ready) wait(&full, i % 2);
    }
    *out = x;
}
template __global__ void overlap<0>(float*, const char*);
template __global__ void overlap<1>(float*, const char*);

// A multicast to no block brings nothing, and completes nothing.
__global__ void to_nobody(int* out, const __grid_constant__ CUtensorMap in, int ranks) {
    __shared__ __align__(128) int row[8];
    __shared__ uint64_t full;
    row[0] = -1, init(&full, 1), publish(), expect(&full, ranks ? 32 : 0);
    multicast_box(row, &in, 0, 0, &full, ranks);
    wait(&full, 0);
    *out = *(volatile int*)row;
}
