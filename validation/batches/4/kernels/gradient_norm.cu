// The squared norm of a bf16 gradient, for clipping: 16-byte loads, and one atomic a warp.
#include <cuda_bf16.h>

extern "C" __global__ void gradient_norm(int vectors, const uint4* __restrict__ gradient, float* total) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < vectors; i += gridDim.x * blockDim.x) {
    uint4 raw = gradient[i];
    for (int j = 0; j < 4; j++) {
      float2 v = __bfloat1622float2(((__nv_bfloat162*)&raw)[j]);
      sum += v.x * v.x + v.y * v.y;
    }
  }
  for (int d = 16; d; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}
