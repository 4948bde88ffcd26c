// Pools each region of an NCHW feature map to 7 x 7 cells, from four bilinear samples a cell.
extern "C" __global__ void roi_align(int outputs, int channels, int height, int width, const float4* __restrict__ boxes,
                                     const float* __restrict__ map, float* __restrict__ out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= outputs) return;
  float4 box = boxes[i / 49 / channels];
  map += i / 49 % channels * height * width;
  float sum = 0;
  for (int s = 0; s < 4; s++) {
    float x = box.x + (i % 7 + 0.25f + 0.5f * (s % 2)) * box.z * (1 / 7.f);
    float y = box.y + (i / 7 % 7 + 0.25f + 0.5f * (s / 2)) * box.w * (1 / 7.f);
    int left = min((int)x, width - 2), top = min((int)y, height - 2);
    const float* p = map + top * width + left;
    x -= left, y -= top;
    sum += (1 - y) * ((1 - x) * p[0] + x * p[1]) + y * ((1 - x) * p[width] + x * p[width + 1]);
  }
  out[i] = sum / 4;
}
