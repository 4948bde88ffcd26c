// Non-maximum suppression's first step: a bit for each later box that overlaps this one too much.
extern "C" __global__ void box_overlap(int n, float threshold, const float4* boxes, unsigned long long* mask) {
  if (blockIdx.x < blockIdx.y) return;
  __shared__ float4 others[64];
  int count = min(64, n - (int)blockIdx.x * 64), own = blockIdx.y * 64 + threadIdx.x;
  if (threadIdx.x < count) others[threadIdx.x] = boxes[blockIdx.x * 64 + threadIdx.x];
  __syncthreads();
  if (own >= n) return;
  float4 a = boxes[own];
  unsigned long long bits = 0;
  for (int j = blockIdx.x == blockIdx.y ? threadIdx.x + 1 : 0; j < count; j++) {
    float4 b = others[j];
    float both = fmaxf(fminf(a.z, b.z) - fmaxf(a.x, b.x), 0) * fmaxf(fminf(a.w, b.w) - fmaxf(a.y, b.y), 0);
    if (both / ((a.z - a.x) * (a.w - a.y) + (b.z - b.x) * (b.w - b.y) - both) > threshold) bits |= 1ull << j;
  }
  mask[own * gridDim.x + blockIdx.x] = bits;
}
