// A fused 64-wide ReLU network, as in neural fields: 128 samples stay in shared memory, a warp makes 16 features.
#include <mma.h>
using namespace nvcuda;

extern "C" __global__ void tiny_mlp(int layers, const uint4* __restrict__ in, const half* __restrict__ weights,
                                    uint4* __restrict__ out) {
  __shared__ __align__(32) half h[128][72];
  int warp = threadIdx.x / 32;
  for (int i = threadIdx.x; i < 1024; i += 128) *(uint4*)&h[i / 8][i % 8 * 8] = in[blockIdx.x * 1024 + i];
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> w[4];
  wmma::fragment<wmma::accumulator, 16, 16, 16, half> c[8];
  for (int layer = 0; layer < layers; layer++) {
    for (int k = 0; k < 4; k++) wmma::load_matrix_sync(w[k], weights + (layer * 64 + warp * 16) * 64 + k * 16, 64);
    __syncthreads();
#pragma unroll
    for (int r = 0; r < 8; r++) {
      wmma::fill_fragment(c[r], 0);
      for (int k = 0; k < 4; k++) {
        wmma::load_matrix_sync(a, &h[r * 16][k * 16], 72);
        wmma::mma_sync(c[r], a, w[k], c[r]);
      }
      for (int e = 0; e < c[r].num_elements; e++) c[r].x[e] = __hmax(c[r].x[e], half(0));
    }
    __syncthreads();
    for (int r = 0; r < 8; r++) wmma::store_matrix_sync(&h[r * 16][warp * 16], c[r], 72, wmma::mem_row_major);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < 1024; i += 128) out[blockIdx.x * 1024 + i] = *(uint4*)&h[i / 8][i % 8 * 8];
}
