// Loops of the kinds that the sampler treats differently.
extern "C" __global__ void strided_sum(long long n, const float* in, float* out) {
  float sum = 0;
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += in[i];
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

extern "C" __global__ void count_down(int n, const float* in, float* out) {
  float sum = 0;
#pragma unroll 1
  for (int i = n; i != 0; i--) sum += in[i - 1];
  out[threadIdx.x] = sum;
}

// The second half of the iterations does more than the first.
extern "C" __global__ void two_halves(int n, int middle, const float* in, float* out) {
  float sum = 0;
#pragma unroll 1
  for (int i = 0; i < n; i++) {
    sum += in[threadIdx.x];
    if (i >= middle) out[i * 32 + threadIdx.x] = sum;
  }
}

extern "C" __global__ void tiles(int rows, int columns, const float* in, float* out) {
  __shared__ float tile[128];
  float sum = 0;
  for (int row = 0; row < rows; row++) {
    for (int start = 0; start < columns; start += 128) {
      tile[threadIdx.x] = in[row * columns + start + threadIdx.x];
      __syncthreads();
      sum += tile[127 - threadIdx.x];
      __syncthreads();
    }
  }
  out[threadIdx.x] = sum;
}

extern "C" __global__ void triangle(int n, const float* in, float* out) {
  float sum = 0;
#pragma unroll 1
  for (int i = 0; i < n; i++)
#pragma unroll 1
    for (int j = 0; j < i; j++) sum = sum * in[j] + 1;
  out[threadIdx.x] = sum;
}

extern "C" __global__ void until_zero(unsigned seed, unsigned* out) {
  unsigned steps = 0;
  for (unsigned x = seed; x != 0; x = x * 1664525u + 2) steps++;  // an odd seed stays odd
  out[0] = steps;
}

extern "C" __global__ void gather(int n, const int* index, const float* table, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = table[index[i]];
}

// The trip count is what the thread has just stored.
extern "C" __global__ void through_memory(int n, int* scratch, int* alias, const float* in, float* out) {
  scratch[threadIdx.x] = n;
  float sum = 0;
#pragma unroll 1
  for (int i = alias[threadIdx.x]; i > 0; i--) sum += in[i];
  out[threadIdx.x] = sum;
}

// Block b does b iterations.
extern "C" __global__ void ramp(float* out) {
  float x = threadIdx.x;
#pragma unroll 1
  for (int i = 0; i < blockIdx.x; i++) x = x * x + 1;
  out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

extern "C" __global__ void by_tensor_core(float* out) {
  float d[4] = {};
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4}, {%4}, {%0,%1,%2,%3};"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
               : "r"(threadIdx.x));
  if (d[0] > 5) out[threadIdx.x] = d[1];
}

extern "C" __global__ void textured(cudaTextureObject_t texture, float* out) {
  out[threadIdx.x] = tex1Dfetch<float>(texture, threadIdx.x);
}

extern "C" __global__ void rows_of_given_length(const int* lengths, float* out) {
  float x = threadIdx.x;
#pragma unroll 1
  for (int i = 0, n = lengths[blockIdx.x]; i < n; i++) x = x * x + 1;
  out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

struct Lists {
  const int *a, *b, *c, *d, *e, *f;
};

extern "C" __global__ void steered_by_six(Lists in, int* out) { out[*in.a + *in.b + *in.c + *in.d + *in.e + *in.f] = 1; }
