// Random updates of a table, as in HPC Challenge's RandomAccess. Atomics make the result exact.

using u64 = unsigned long long;

// SplitMix64: the number for an index needs none of those before it.
__device__ u64 random_at(u64 index) {
  u64 x = index * 0x9E3779B97F4A7C15;
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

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
