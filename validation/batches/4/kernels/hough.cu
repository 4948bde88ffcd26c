// Hough line votes from a list of edge points: a thread a point, or a block an angle with its row in shared memory.
__device__ int bin(short2 p, float c, float s, int bins) { return __float2int_rn(p.x * c + p.y * s) + bins / 2; }

extern "C" __global__ void hough_points(int n, int angles, int bins, const short2* __restrict__ points, int* votes) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  short2 p = points[i];
  for (int a = 0; a < angles; a++) {
    float s, c;
    __sincosf(a * (3.14159265f / angles), &s, &c);
    atomicAdd(&votes[a * bins + bin(p, c, s, bins)], 1);
  }
}

extern "C" __global__ void hough_angles(int n, int angles, int bins, const short2* __restrict__ points, int* votes) {
  extern __shared__ int row[];
  for (int b = threadIdx.x; b < bins; b += blockDim.x) row[b] = 0;
  __syncthreads();
  float s, c;
  __sincosf(blockIdx.x * (3.14159265f / angles), &s, &c);
  for (int i = threadIdx.x; i < n; i += blockDim.x) atomicAdd(&row[bin(points[i], c, s, bins)], 1);
  __syncthreads();
  for (int b = threadIdx.x; b < bins; b += blockDim.x) votes[blockIdx.x * bins + b] = row[b];
}
