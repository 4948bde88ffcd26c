// Kernels whose time is mostly a wait that no load or barrier explains.

struct Words {
  float at[512];
};

// The same 32 steps, with their operands in LINES lines of the parameters.
template <int LINES>
__global__ void parameters(float* out, const __grid_constant__ Words words) {
  float x = threadIdx.x;
#pragma unroll
  for (int i = 0; i < 32; i++) x = x * x + words.at[4 + i % LINES * 16 + i / LINES % 4];
  if (x == 1.2345f) *out = x;
}
template __global__ void parameters<1>(float*, const __grid_constant__ Words);
template __global__ void parameters<32>(float*, const __grid_constant__ Words);

extern "C" __global__ void naps(int count) {
#pragma unroll 1
  for (int i = 0; i < count; i++) __nanosleep(650);
}

extern "C" __global__ void computed_nap(int ns) { __nanosleep(ns); }

// With `finishes`, the block that ends last adds up the others' parts.
extern "C" __global__ void two_stages(volatile float* parts, unsigned* ended, int finishes) {
  if (threadIdx.x) return;
  parts[blockIdx.x] = blockIdx.x;
  __threadfence();
  if (atomicAdd(ended, 1) != gridDim.x - 1 || !finishes) return;
  float sum = 0;
#pragma unroll 1
  for (int i = 0; i < gridDim.x; i++) sum += parts[i];
  parts[0] = sum;
}

// Every `every`th block copies its share, and the rest have nothing to do.
extern "C" __global__ void some_copy(float4* out, const float4* in, int share, int every) {
  if (blockIdx.x % every) return;
#pragma unroll 4
  for (int i = threadIdx.x; i < share; i += blockDim.x) out[blockIdx.x / every * share + i] = in[blockIdx.x / every * share + i];
}

// Every block adds to all of the counters, in the same order.
extern "C" __global__ void merge_counts(unsigned long long* counts, int bins) {
#pragma unroll 1
  for (int i = threadIdx.x; i < bins; i += blockDim.x) atomicAdd(counts + i, 1);
}
