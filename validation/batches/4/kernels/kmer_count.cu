// Counts the canonical k-mers of sequencing reads in a direct table, one read a thread.
extern "C" __global__ void kmer_count(int reads, int length, int k, const unsigned char* __restrict__ bases,
                                      unsigned* counts) {
  int r = blockIdx.x * blockDim.x + threadIdx.x;
  if (r >= reads) return;
  unsigned forward = 0, reverse = 0, mask = (1u << 2 * k) - 1;
  for (int i = 0; i < length; i++) {
    unsigned base = bases[(size_t)r * length + i] >> 1 & 3;
    forward = (forward << 2 | base) & mask;
    reverse = reverse >> 2 | (base ^ 2) << 2 * (k - 1);
    if (i >= k - 1) atomicAdd(&counts[min(forward, reverse)], 1);
  }
}
