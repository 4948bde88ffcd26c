#pragma once

using u64 = unsigned long long;

// SplitMix64: the number for an index needs none of those before it.
__device__ inline u64 random_at(u64 index) {
  u64 x = index * 0x9E3779B97F4A7C15;
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}
