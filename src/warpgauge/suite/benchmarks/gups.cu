// Random updates of a table, as in HPC Challenge's RandomAccess. Atomics make the result exact.

#include "splitmix.cuh"

extern "C" __global__ void gups_fill(u64* table, int words) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < words) table[i] = i;
}

extern "C" __global__ void gups_update(u64* table, int words, u64 first, int updates) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= updates) return;
  u64 value = random_at(first + i);
  atomicXor(&table[(value >> 32) * words >> 32], value);
}
