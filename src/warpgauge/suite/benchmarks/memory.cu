// The bandwidth of global, shared and constant memory. The accesses are those of the calibration's traffic.cu and
// banks.cu, which move zeros and keep no result. These move numbers, and leave sums that the host can verify.

using u32 = unsigned int;
using u64 = unsigned long long;

constexpr int BLOCK = 256, READS = 4, SLOTS = 4096, ACCESSES = 16, CONSTANTS = 256;

// A block makes one step, which keeps the grid's accesses in address order and DRAM's rows open.
extern "C" __global__ void memory_write(uint4* out, u32 count, u32 first) {
  u32 i = blockIdx.x * BLOCK + threadIdx.x, word = first + 4 * i;
  if (i < count) out[i] = {word, word + 1, word + 2, word + 3};
}

extern "C" __global__ void memory_copy(uint4* out, const uint4* in, u32 count) {
  u32 i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < count) out[i] = in[i];
}

extern "C" __global__ void memory_read(const uint4* in, u32 count, u64* sums) {
  u32 i = blockIdx.x * BLOCK * READS + threadIdx.x;
  uint4 v[READS] = {};
#pragma unroll
  for (int j = 0; j < READS; j++)
    if (i + j * BLOCK < count) v[j] = in[i + j * BLOCK];
  u64 sum = 0;
#pragma unroll
  for (int j = 0; j < READS; j++) sum += u64(v[j].x) + v[j].y + v[j].z + v[j].w;
  for (int apart = 16; apart; apart /= 2) sum += __shfl_xor_sync(~0u, sum, apart);
  if (threadIdx.x % 32 == 0) atomicAdd(&sums[(blockIdx.x * BLOCK + threadIdx.x) / 32 % SLOTS], sum);
}

// Volatile, or the compiler would keep the words in registers.
template <int WORDS>
__device__ u32 shared_sum(u32 address) {
  uint4 v = {};
  if (WORDS == 1) asm volatile("ld.volatile.shared.u32 %0, [%1];" : "=r"(v.x) : "r"(address));
  if (WORDS == 2) asm volatile("ld.volatile.shared.v2.u32 {%0, %1}, [%2];" : "=r"(v.x), "=r"(v.y) : "r"(address));
  if (WORDS == 4)
    asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "r"(address));
  return v.x + v.y + v.z + v.w;
}

// Each step of a lane reads WORDS words from each of ACCESSES rows, beside those of the next lane.
template <int WORDS>
__device__ void read_shared(const u32* words, int steps, u32* sums) {
  __shared__ __align__(16) u32 cells[ACCESSES * 32 * WORDS];
  for (int i = threadIdx.x; i < ACCESSES * 32 * WORDS; i += BLOCK) cells[i] = words[i];
  __syncthreads();
  u32 address = __cvta_generic_to_shared(cells + threadIdx.x % 32 * WORDS), sum = 0;
  for (int step = 0; step < steps; step++)
#pragma unroll
    for (int i = 0; i < ACCESSES; i++) sum += shared_sum<WORDS>(address + i * 128 * WORDS);
  sums[blockIdx.x * BLOCK + threadIdx.x] = sum;
}

#define READ_SHARED(BYTES)                                                                   \
  extern "C" __global__ void memory_shared##BYTES(const u32* words, int steps, u32* sums) {  \
    read_shared<BYTES / 4>(words, steps, sums);                                              \
  }
READ_SHARED(4)
READ_SHARED(8)
READ_SHARED(16)

// A kernel's parameters lie in constant memory. A warp reads `distinct` neighbouring words at a time.
struct Constants {
  u32 words[CONSTANTS + 32];
};

extern "C" __global__ void memory_constant(const __grid_constant__ Constants table, u32 distinct, int steps,
                                           u32* sums) {
  u32 lane = threadIdx.x % distinct, sum = 0;
  for (int step = 0; step < steps; step++) {
    const u32* row = table.words + u32(step) * ACCESSES % CONSTANTS + lane;
#pragma unroll
    for (int i = 0; i < ACCESSES; i++) sum += row[i];
  }
  sums[blockIdx.x * BLOCK + threadIdx.x] = sum;
}
