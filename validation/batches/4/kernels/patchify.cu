// Cuts NCHW images into a vision transformer's 14 x 14 patches and casts them to bf16.
#include <cuda_bf16.h>

extern "C" __global__ void patchify(long long n, int side, int patch, const float* images, __nv_bfloat16* out) {
  long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int across = side / patch, area = patch * patch;
  long long token = i / (3 * area), plane = token / (across * across) * 3 + i / area % 3;
  int x = token % across * patch + i % patch, y = token / across % across * patch + i % area / patch;
  out[i] = __float2bfloat16(images[(plane * side + y) * side + x]);
}
