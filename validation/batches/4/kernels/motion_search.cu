// Full-search motion estimation: a block tries 32 x 32 shifts of one 16 x 16 macroblock. The reference is padded by 32.
extern "C" __global__ void motion_search(int words, const unsigned* __restrict__ frame,
                                         const unsigned* __restrict__ reference, unsigned* best) {
  __shared__ unsigned block[16][4], window[48][12], winner;
  int t = threadIdx.x;
  if (t == 0) winner = ~0u;
  if (t < 64) block[t / 4][t % 4] = frame[(blockIdx.y * 16 + t / 4) * words + blockIdx.x * 4 + t % 4];
  for (int i = t; i < 48 * 12; i += blockDim.x)
    window[i / 12][i % 12] = reference[(blockIdx.y * 16 + i / 12) * (words + 8) + blockIdx.x * 4 + i % 12];
  __syncthreads();
  unsigned lowest = ~0u;
  for (int shift = t; shift < 1024; shift += blockDim.x) {
    unsigned dx = shift % 32, dy = shift / 32, sad = 0;
    for (int y = 0; y < 16; y++)
      for (int w = 0; w < 4; w++) {
        const unsigned* p = &window[dy + y][dx / 4 + w];
        sad += __vsadu4(block[y][w], __funnelshift_r(p[0], p[1], dx % 4 * 8));
      }
    lowest = min(lowest, sad << 10 | shift);
  }
  lowest = __reduce_min_sync(~0u, lowest);
  if (t % 32 == 0) atomicMin(&winner, lowest);
  __syncthreads();
  if (t == 0) best[blockIdx.y * gridDim.x + blockIdx.x] = winner;
}
