// The forward pass of a pair HMM. A warp takes one read of 128 bases, four a lane, and sweeps the haplotype as a wave.
extern "C" __global__ void pair_hmm(int pairs, int length, const unsigned char* __restrict__ reads,
                                    const float* __restrict__ error, const unsigned char* __restrict__ haplotypes,
                                    float* likelihood) {
  int pair = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (pair >= pairs) return;
  unsigned char base[4];
  float wrong[4], m[4] = {}, ins[4] = {}, del[4] = {}, start = 0x1p100f / length, total = 0;
  for (int r = 0; r < 4; r++) {
    base[r] = reads[pair * 128 + lane * 4 + r];
    wrong[r] = 0.01f * error[pair * 128 + lane * 4 + r];
  }
  float corner = lane ? 0 : 0.9f * start;
  for (int step = 0; step < length + 31; step++) {
    float up_m = __shfl_up_sync(~0u, m[3], 1), up_i = __shfl_up_sync(~0u, ins[3], 1);
    float up_d = __shfl_up_sync(~0u, del[3], 1);
    if (lane == 0) up_m = up_i = 0, up_d = start;
    int column = step - lane;
    if (column < 0 || column >= length) continue;
    unsigned char h = haplotypes[pair / 16 * length + column];
    float diagonal = corner;
    corner = 0.998f * up_m + 0.9f * (up_i + up_d);
    for (int r = 0; r < 4; r++) {
      float next = 0.998f * m[r] + 0.9f * (ins[r] + del[r]);
      del[r] = 0.001f * m[r] + 0.1f * del[r];
      up_i = ins[r] = 0.001f * up_m + 0.1f * up_i;
      up_m = m[r] = diagonal * (base[r] == h ? 1 - wrong[r] : wrong[r] * (1 / 3.f));
      diagonal = next;
    }
    total += m[3] + ins[3];
  }
  if (lane == 31) likelihood[pair] = total;
}
