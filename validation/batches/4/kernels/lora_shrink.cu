// A rank-16 adapter's down projection. A warp takes 16 tokens and one slice of the depth, and adds its part atomically.
#include <mma.h>
using namespace nvcuda;

extern "C" __global__ void lora_shrink(int k, const half* __restrict__ x, const half* __restrict__ down, float* y) {
  __shared__ __align__(32) float part[4][256];
  int warp = threadIdx.x / 32, first = (blockIdx.x * 4 + warp) * 16, slice = k / gridDim.y;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
  wmma::fill_fragment(c, 0);
  for (int d = blockIdx.y * slice; d < (blockIdx.y + 1) * slice; d += 16) {
    wmma::load_matrix_sync(a, x + (size_t)first * k + d, k);
    wmma::load_matrix_sync(b, down + d, k);
    wmma::mma_sync(c, a, b, c);
  }
  wmma::store_matrix_sync(part[warp], c, 16, wmma::mem_row_major);
  __syncwarp();
  for (int i = threadIdx.x % 32; i < 256; i += 32) atomicAdd(&y[first * 16 + i], part[warp][i]);
}
