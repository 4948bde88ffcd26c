// A diffusion sampler's step with classifier-free guidance, two halves a thread.
#include <cuda_fp16.h>

extern "C" __global__ void guided_step(int pairs, float guidance, float keep, float remove, const half2* plain,
                                       const half2* prompted, half2* latent) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= pairs) return;
  float2 u = __half22float2(plain[i]), c = __half22float2(prompted[i]), x = __half22float2(latent[i]);
  latent[i] = __floats2half2_rn(keep * x.x - remove * (u.x + guidance * (c.x - u.x)),
                                keep * x.y - remove * (u.y + guidance * (c.y - u.y)));
}
