// A causal and an anticausal first-order filter along each line of an image, one line a thread.
extern "C" __global__ void recursive_blur(int lines, int length, int line_stride, int stride, float a,
                                          const float* __restrict__ in, float* __restrict__ out) {
  int line = blockIdx.x * blockDim.x + threadIdx.x;
  if (line >= lines) return;
  in += line * line_stride, out += line * line_stride;
  float y = in[0];
  for (int i = 0; i < length; i++) out[i * stride] = y += a * (in[i * stride] - y);
  for (int i = length - 1; i >= 0; i--) out[i * stride] = y += a * (out[i * stride] - y);
}
