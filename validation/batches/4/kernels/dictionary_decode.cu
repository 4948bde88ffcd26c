// Expands a column of bit-packed dictionary indices into 64-bit values.
extern "C" __global__ void dictionary_decode(int n, int bits, const unsigned* __restrict__ packed,
                                             const long long* __restrict__ dictionary, long long* __restrict__ out) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    size_t bit = (size_t)i * bits;
    out[i] = dictionary[__funnelshift_r(packed[bit / 32], packed[bit / 32 + 1], bit % 32) & ((1u << bits) - 1)];
  }
}
