// Single loads from L2 or DRAM, timed.

__device__ __forceinline__ unsigned cycles() {
  unsigned now;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(now)::"memory");
  return now;
}

// The cycles of a load that goes past L1. The stores keep the address and the wait on their sides of the clock.
__device__ __forceinline__ unsigned timed_load(const char* p) {
  volatile __shared__ unsigned sink;
  sink = (unsigned)(size_t)p;
  unsigned value, began = cycles();
  asm volatile("ld.global.cg.u32 %0, [%1];" : "=r"(value) : "l"(p) : "memory");
  sink = value;
  return cycles() - began;
}
