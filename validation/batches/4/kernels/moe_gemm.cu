// A mixture-of-experts projection. Each block gathers 64 routed tokens and multiplies them by 128 of its expert's rows.
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

constexpr int STAGES = 3, PITCH = 40;

__device__ void load_matrices(unsigned (&r)[4], const half* p) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"((unsigned)__cvta_generic_to_shared(p)));
}

__device__ void multiply(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

extern "C" __global__ __launch_bounds__(128) void moe_gemm(int n, int k, const int* __restrict__ token,
                                                           const int* __restrict__ expert, const half* __restrict__ x,
                                                           const half* __restrict__ w, half* __restrict__ y) {
  __shared__ __align__(16) half tile[STAGES][192][PITCH];
  int t = threadIdx.x, lane = t % 32, row = t / 64 * 32, column = t / 32 % 2 * 64;
  const half* source[6];
  for (int i = 0; i < 2; i++) source[i] = x + (size_t)token[blockIdx.y * 64 + i * 32 + t / 4] * k;
  for (int i = 0; i < 4; i++)
    source[2 + i] = w + ((size_t)expert[blockIdx.y] * n + blockIdx.x * 128 + i * 32 + t / 4) * k;
  auto fetch = [&](int step) {
    if (step < k / 32)
      for (int i = 0; i < 6; i++)
        __pipeline_memcpy_async(&tile[step % STAGES][i * 32 + t / 4][t % 4 * 8], source[i] + step * 32 + t % 4 * 8, 16);
    __pipeline_commit();
  };
  float c[2][8][4] = {};
  fetch(0), fetch(1);
  for (int step = 0; step < k / 32; step++) {
    __pipeline_wait_prior(1);
    __syncthreads();
    fetch(step + 2);
#pragma unroll
    for (int depth = 0; depth < 32; depth += 16) {
      unsigned a[2][4], b[4];
      for (int i = 0; i < 2; i++)
        load_matrices(a[i], &tile[step % STAGES][row + i * 16 + lane % 16][depth + lane / 16 * 8]);
#pragma unroll
      for (int j = 0; j < 4; j++) {
        load_matrices(b, &tile[step % STAGES][64 + column + j * 16 + lane % 16][depth + lane / 16 * 8]);
        for (int i = 0; i < 2; i++)
          multiply(c[i][2 * j], a[i], b[0], b[2]), multiply(c[i][2 * j + 1], a[i], b[1], b[3]);
      }
    }
  }
  y += (size_t)(blockIdx.y * 64 + row + lane / 4) * n + blockIdx.x * 128 + column + lane % 4 * 2;
#pragma unroll
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 8; j++)
      *(half2*)(y + i * 8 * n + j * 8) = __floats2half2_rn(c[i / 2][j][i % 2 * 2], c[i / 2][j][i % 2 * 2 + 1]);
}
