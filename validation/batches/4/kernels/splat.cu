// Blends a tile's depth-sorted Gaussians front to back, 256 at a time, until every pixel is opaque.
extern "C" __global__ void splat(const int* __restrict__ start, const int* __restrict__ id,
                                 const float2* __restrict__ centre, const float4* __restrict__ conic,
                                 const float* __restrict__ colour, float* __restrict__ image) {
  __shared__ int ids[256];
  __shared__ float2 centres[256];
  __shared__ float4 conics[256];
  int t = threadIdx.y * 16 + threadIdx.x, tile = blockIdx.y * gridDim.x + blockIdx.x, end = start[tile + 1];
  int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  float clear = 1, rgb[3] = {};
  for (int first = start[tile]; first < end && __syncthreads_or(clear > 1e-3f); first += 256) {
    if (first + t < end) {
      int g = ids[t] = id[first + t];
      centres[t] = centre[g], conics[t] = conic[g];
    }
    __syncthreads();
    for (int j = 0; j < min(256, end - first) && clear > 1e-3f; j++) {
      float dx = centres[j].x - x, dy = centres[j].y - y;
      float4 c = conics[j];
      float alpha = c.w * __expf(-0.5f * (c.x * dx * dx + c.z * dy * dy) - c.y * dx * dy);
      if (alpha < 1 / 255.f) continue;
      for (int k = 0; k < 3; k++) rgb[k] += colour[3 * ids[j] + k] * alpha * clear;
      clear *= 1 - alpha;
    }
  }
  for (int k = 0; k < 3; k++) image[(k * gridDim.y * 16 + y) * gridDim.x * 16 + x] = rgb[k];
}
