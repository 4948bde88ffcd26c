__global__ void matches(unsigned* out, unsigned values, int trips) {
  unsigned key = threadIdx.x % values, peers = 0;
#pragma unroll 1
  for (int i = 0; i < trips && peers != 5; i++) peers = __match_any_sync(~0u, key + (peers == 6));
  out[threadIdx.x] = peers;
}

template <int LENGTH>
__global__ void body(float* x, int trips) {
  float value = x[threadIdx.x];
#pragma unroll 1
  for (int i = 0; i < trips; i++)
#pragma unroll
    for (int k = 0; k < LENGTH; k++) value = value * value + 1;
  x[threadIdx.x] = value;
}

template <int FLOATS> __global__ void fill_structs(float* out) {
  const size_t thread = blockIdx.x * blockDim.x + threadIdx.x;
#pragma unroll
  for (int member = 0; member < FLOATS; member++) out[thread * FLOATS + member] = thread;
}
