// Threads and blocks that wait for each other.
#include <cooperative_groups.h>

extern "C" __global__ void grid_barrier(int rounds, int n, float* data) {
  auto grid = cooperative_groups::this_grid();
  for (int round = 0; round < rounds; round++) {
    for (int i = grid.thread_rank(); i < n; i += grid.size()) data[i] += 1;
    grid.sync();
  }
}

// Each block adds its own count to its predecessor's total.
extern "C" __global__ void chained_scan(volatile int* totals, int* out) {
  __shared__ int before;
  if (threadIdx.x == 0) {
    int total = 0;
    if (blockIdx.x > 0)
      while ((total = totals[blockIdx.x - 1]) == 0) {}
    totals[blockIdx.x] = total + blockDim.x;
    before = total;
  }
  __syncthreads();
  out[before + threadIdx.x] = 1;
}

extern "C" __global__ void work_queue(int items, int steps, int* next, float* out) {
  __shared__ int item;
  while (true) {
    if (threadIdx.x == 0) item = atomicAdd(next, 1);
    __syncthreads();
    int mine = item;
    __syncthreads();
    if (mine >= items) return;
    float x = mine;
#pragma unroll 1
    for (int i = 0; i < steps; i++) x = x * x + 1;
    out[mine * blockDim.x + threadIdx.x] = x;
  }
}

extern "C" __global__ void locked_sum(int* lock, volatile int* sum) {
  while (atomicCAS(lock, 0, 1) != 0) {}
  *sum = *sum + 1;
  __threadfence();
  atomicExch(lock, 0);
}

extern "C" __global__ void forgotten_flag(volatile int* flag) {
  while (*flag == 0) {}
}

extern "C" __global__ void wrong_barriers(int* out) {
  if (threadIdx.x < 32) asm volatile("bar.sync 1, 64;");
  else asm volatile("bar.sync 2, 64;");
  out[threadIdx.x] = 1;
}

extern "C" __global__ void rounds_with_work(int rounds, float* data) {
  auto grid = cooperative_groups::this_grid();
  for (int round = 0; round < rounds; round++) {
    data[grid.thread_rank()] += 1;
    grid.sync();
  }
}

extern "C" __global__ void nap(unsigned ns) { __nanosleep(ns); }

// A single-pass scan. Each block adds up the counts before it until it meets a total, WIDTH blocks at a time.
template <int WIDTH>
__global__ void look_back(volatile unsigned* states, unsigned* out) {
  constexpr unsigned OWN = 1u << 30, TOTAL = 1u << 31, LANES = ~0u >> (32 - WIDTH);
  if (threadIdx.x >= WIDTH) return;
  if (threadIdx.x == 0) states[blockIdx.x] = OWN | 1;
  unsigned sum = 0, totals = 0;
  for (int other = blockIdx.x - 1 - threadIdx.x; !totals; other -= WIDTH) {
    unsigned seen;
    do seen = other < 0 ? TOTAL : states[other];  // the look-back
    while (__any_sync(LANES, !seen));
    totals = __ballot_sync(LANES, seen & TOTAL);
    sum += __reduce_add_sync(LANES, totals & ((1u << threadIdx.x) - 1) ? 0 : seen % OWN);
  }
  if (threadIdx.x == 0) states[blockIdx.x] = TOTAL | (out[blockIdx.x] = sum + 1);
}
template __global__ void look_back<1>(volatile unsigned*, unsigned*);
template __global__ void look_back<32>(volatile unsigned*, unsigned*);

// The same, with the first look before the loop. In a sample that look is mostly the only one.
extern "C" __global__ void peeled_look_back(volatile unsigned* states) {
  constexpr unsigned OWN = 1u << 30, TOTAL = 1u << 31;
  if (threadIdx.x) return;
  int other = blockIdx.x;
  states[other + 1] = OWN;
  unsigned seen = other ? states[other] : TOTAL;
#pragma unroll 1
  while (!(seen & TOTAL)) {
    other -= seen != 0;
    seen = other ? states[other] : TOTAL;
  }
  states[blockIdx.x + 1] = TOTAL;
}

// It moves on as a look-back does, but over slots that no other block writes.
extern "C" __global__ void probe(volatile unsigned* table) {
  unsigned slot = 64 * blockIdx.x + threadIdx.x;
  while (table[slot]) slot++;
  table[slot] = 1;
}

// Each tile passes through an mbarrier `steps` times.
extern "C" __global__ void tile_queue(int tiles, int steps, int* next, float* out) {
  __shared__ int tile;
  __shared__ unsigned long long barrier;
  unsigned at = __cvta_generic_to_shared(&barrier), phase = 0;
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(at), "r"(blockDim.x));
  while (true) {
    if (threadIdx.x == 0) tile = atomicAdd(next, 1);
    __syncthreads();
    int mine = tile;
    __syncthreads();
    if (mine >= tiles) return;
#pragma unroll 1
    for (int i = 0; i < steps; i++, phase ^= 1)
      asm volatile("{ .reg .pred done; mbarrier.arrive.shared.b64 _, [%0];"
                   "again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }" ::"r"(at), "r"(phase));
    out[mine * blockDim.x + threadIdx.x] = mine;
  }
}
