// What sort and where share: Merrill and Garland's decoupled look-back, a prefix sum over tiles in one pass.
// A tile publishes its own count at once. It then adds up those before it until it meets one that has published
// a total, and publishes its own total. Flag and count share a word, so no fence is needed.

#pragma once

using u32 = unsigned;

constexpr u32 ALL_LANES = ~0u;
constexpr u32 OWN = 1u << 30, TOTAL = 1u << 31, COUNT = OWN - 1;  // a state of 0 is not yet published

__device__ inline void publish(u32* state, u32 value) {
  asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(state), "r"(value) : "memory");
}

__device__ inline u32 peek(const u32* state) {
  u32 value;
  asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(state) : "memory");
  return value;
}

// Blocks may start in any order. With tickets, a block waits only for blocks that have started.
__device__ inline int take_tile(u32* tickets) {
  __shared__ int tile;
  if (threadIdx.x == 0) tile = atomicAdd(tickets, 1);
  __syncthreads();
  return tile;
}

extern "C" __global__ void lookback_clear(uint4* states, int vectors) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < vectors) states[i] = {};
}
