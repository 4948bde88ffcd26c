// Product-quantised search: each vector's distance is the sum of 32 entries of the query's table.
extern "C" __global__ void pq_global(int n, const unsigned char* codes, const float* tables, float* distance) {
  const float* table = tables + blockIdx.y * 8192;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    float sum = 0;
    for (int m = 0; m < 32; m++) sum += table[m * 256 + codes[i * 32 + m]];
    distance[blockIdx.y * n + i] = sum;
  }
}

extern "C" __global__ void pq_shared(int n, const uint4* __restrict__ codes, const float* __restrict__ tables,
                                     float* __restrict__ distance) {
  __shared__ float table[8192];
  for (int i = threadIdx.x; i < 8192; i += blockDim.x) table[i] = tables[blockIdx.y * 8192 + i];
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    uint4 a = codes[2 * i], b = codes[2 * i + 1];
    unsigned words[8] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
    float sum = 0;
#pragma unroll
    for (int m = 0; m < 32; m++) sum += table[m * 256 + (words[m / 4] >> m % 4 * 8 & 255)];
    distance[blockIdx.y * n + i] = sum;
  }
}
