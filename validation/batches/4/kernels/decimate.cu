// A 96-tap low-pass filter on complex samples that keeps every eighth output.
constexpr int TAPS = 96, FACTOR = 8, BLOCK = 256;

extern "C" __global__ void decimate_direct(const float2* x, const float* taps, float2* y) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  float2 sum = {};
  for (int t = 0; t < TAPS; t++) {
    float2 v = x[i * FACTOR + t];
    sum.x += taps[t] * v.x, sum.y += taps[t] * v.y;
  }
  y[i] = sum;
}

// The tile is stored by phase, so that neighbouring threads read neighbouring words.
extern "C" __global__ void decimate_polyphase(const float2* __restrict__ x, const float* __restrict__ taps,
                                              float2* __restrict__ y) {
  __shared__ float2 phase[FACTOR][BLOCK + TAPS / FACTOR + 1];
  __shared__ float h[TAPS];
  for (int i = threadIdx.x; i < BLOCK * FACTOR + TAPS; i += BLOCK)
    phase[i % FACTOR][i / FACTOR] = x[blockIdx.x * BLOCK * FACTOR + i];
  if (threadIdx.x < TAPS) h[threadIdx.x] = taps[threadIdx.x];
  __syncthreads();
  float2 sum = {};
#pragma unroll
  for (int t = 0; t < TAPS; t++) {
    float2 v = phase[t % FACTOR][threadIdx.x + t / FACTOR];
    sum.x += h[t] * v.x, sum.y += h[t] * v.y;
  }
  y[blockIdx.x * BLOCK + threadIdx.x] = sum;
}
