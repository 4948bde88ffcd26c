// Grids and loops in which a small sample misses what matters.

__device__ __forceinline__ float spin(float x, int trips) {
#pragma unroll 1
  for (int trip = 0; trip < trips; trip++) x = x * 0.999f + 1;
  return x;
}
__device__ __forceinline__ int thread() { return (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x; }

extern "C" __global__ void periodic(float* out, int period, int phase, int trips) {
  out[thread()] = spin(threadIdx.x, blockIdx.x % period == phase ? trips : 0);
}

extern "C" __global__ void band(float* out, int first, int end, int slope, int trips) {
  const int place = blockIdx.x - slope * blockIdx.y;
  out[thread()] = spin(threadIdx.x, place >= first && place < end ? trips : 0);
}

extern "C" __global__ void masked_copy(const int* mask, const float* in, float* out) {
  if (mask[blockIdx.x]) out[thread()] = in[thread()];
}

extern "C" __global__ void one_stray(float* out, int block) { out[blockIdx.x % 1009 == block ? 1 << 30 : thread()] = 1; }

extern "C" __global__ void until_found(volatile int* found, float* out, int finder, int trips) {
  if (*found) return;
  out[thread()] = spin(threadIdx.x, trips);
  if (blockIdx.x == finder) *found = 1;
}

extern "C" __global__ void late_conflicts(float* out, int trips, int turn) {
  __shared__ float words[1024];
  for (int i = threadIdx.x; i < 1024; i += 32) words[i] = i;
  __syncthreads();
  float sum = 0;
#pragma unroll 1
  for (int trip = 0; trip < trips; trip++) sum += words[(threadIdx.x << (trip < turn ? 0 : 5)) + (trip & 31) & 1023];
  out[threadIdx.x] = sum;
}

extern "C" __global__ void multiply_into(unsigned* products, unsigned mask) {
  unsigned* product = products + (blockIdx.x & mask);
  if (threadIdx.x) return;
  for (unsigned seen = *product, expected; expected = seen, (seen = atomicCAS(product, expected, 3 * expected + 1)) != expected;) {}
}

extern "C" __global__ void divide(const float* a, const float* b, float* out) {
  out[thread()] = a[thread()] / b[thread()] + sqrtf(a[thread()]);
}

extern "C" __global__ void if_negative(const float* in, float* out, int trips) {
  out[thread()] = in[thread()] < 0 ? spin(in[thread()], trips) : 0;
}

extern "C" __global__ void clamp_in_place(const float* in, float* out) {
  const float x = in[thread()];
  if (x < 2) out[thread()] = x;
  else out[thread()] = __expf(-x);
}

__constant__ int steps[2];
extern "C" __global__ void scaled(float* out) { out[thread()] = steps[0]; }
extern "C" __global__ void stepped(float* out) { out[thread()] = spin(threadIdx.x, steps[0]); }

extern "C" __global__ void best_so_far(const float* in, float* out, int count, int trips) {
  float best = -1;
#pragma unroll 1
  for (int i = 0; i < count; i++)
    if (const float x = in[i]; x > best) out[threadIdx.x] = spin(best = x, trips);
}

extern "C" __global__ void refill(float* out, int count, int period) {
  float x = threadIdx.x;
#pragma unroll 1
  for (int i = 0, left = 0; i < count; i++, left--) {
    if (!left) {
      left = period;
#pragma unroll
      for (int step = 0; step < 500; step++) x = x * x + 0.125f;
    }
    out[i] = x;
  }
}

// A walk that ends at its first checkpoint, except in the threads that own the state which it has reached.
extern "C" __global__ void owned_search(unsigned* out, int checkpoint, unsigned owners) {
  unsigned state = 1;
#pragma unroll 1
  for (int step = 0; state; step++) {
    state = state * 1664525 + 1013904223;
    if (step % checkpoint != checkpoint - 1) continue;
    if (state % owners != thread() % owners) break;
    atomicAdd(out, 1);
  }
}

// A depth-first walk of a binary tree, which only its owner takes below the root. No register that ends it tells so.
extern "C" __global__ void owned_tree(float* out, int owner, int depth) {
  __shared__ volatile int stack[32][33];
  int top = 0;
  float x = 0;
  stack[threadIdx.x][top++] = 0;
  while (top) {
    const int level = stack[threadIdx.x][--top];
    if (level == depth || (level == 0 && thread() % 10000019 != owner)) continue;
#pragma unroll
    for (int step = 0; step < 30; step++) x = x * 0.999f + 1;  // too long to be predicated
    stack[threadIdx.x][top++] = level + 1;
    stack[threadIdx.x][top++] = level + 1;
  }
  out[thread()] = x;
}
