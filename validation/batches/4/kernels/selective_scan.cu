// A selective state-space layer: a thread carries one channel's 16 states through the sequence.
#include <cuda_fp16.h>

extern "C" __global__ void selective_scan(int steps, int channels, const half* __restrict__ x,
                                          const half* __restrict__ delta, const float* __restrict__ a,
                                          const float* __restrict__ b, const float* __restrict__ c,
                                          float* __restrict__ state, half* __restrict__ y) {
  int channel = blockIdx.x * blockDim.x + threadIdx.x;
  float h[16], decay[16];
  state += (blockIdx.y * channels + channel) * 16;
  for (int n = 0; n < 16; n++) h[n] = state[n], decay[n] = -a[channel * 16 + n];
  for (int token = blockIdx.y * steps; token < (blockIdx.y + 1) * steps; token++) {
    int at = token * channels + channel;
    float dt = __logf(1 + __expf(__half2float(delta[at]))), input = dt * __half2float(x[at]), sum = 0;
    for (int n = 0; n < 16; n++) {
      h[n] = __expf(dt * decay[n]) * h[n] + input * b[token * 16 + n];
      sum += h[n] * c[token * 16 + n];
    }
    y[at] = __float2half(sum);
  }
  for (int n = 0; n < 16; n++) state[n] = h[n];
}
