// A bootstrap particle filter that follows a bright disc through a noisy video.
// Places and weights are in fixed point: resampling would turn any difference in rounding into another result.

#include "splitmix.cuh"

constexpr int THREADS = 256;
constexpr int SIDE = 128;  // of a frame
constexpr int RADIUS = 4;
constexpr int FRACTION_BITS = 8;
constexpr int WEIGHTS = 1024;

struct Sums {
  u64 x, y, weight;
};

// Over the block, inclusive. It may be called again after a barrier.
template <typename T> __device__ T running_sum(T value) {
  __shared__ T totals[32];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  for (int step = 1; step < 32; step *= 2) {
    T below = __shfl_up_sync(~0u, value, step);
    if (lane >= step) value += below;
  }
  if (lane == 31) totals[warp] = value;
  __syncthreads();
  for (int earlier = 0; earlier < warp; ++earlier) value += totals[earlier];
  return value;
}

// The sum of four random bytes is nearly normal, and this step's deviation is 2.3 pixels.
__device__ unsigned short stepped(int place, unsigned bytes) {
  int sum = (bytes & 0xFF) + (bytes >> 8 & 0xFF) + (bytes >> 16 & 0xFF) + (bytes >> 24);
  return min(max(place + 4 * (sum - 510), RADIUS << FRACTION_BITS), ((SIDE - RADIUS) << FRACTION_BITS) - 1);
}

// The index of the first that is above `value`, or else of the last.
template <typename T> __device__ int first_above(const T* sorted, int count, T value) {
  int low = 0, high = count - 1;
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] > value) high = middle;
    else low = middle + 1;
  }
  return low;
}

extern "C" __global__ void particles_start(ushort2* particles, int count, ushort2 place, int* best, Sums* track,
                                           int frames) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  if (i < count) particles[i] = place;
  if (i < frames) best[i] = 0, track[i] = {};
}

// With normal noise, the log-likelihood rises in proportion to the sum of the pixels under the disc.
extern "C" __global__ void particles_move(const ushort2* __restrict__ particles, ushort2* moved, int count, u64 first,
                                          const unsigned char* __restrict__ frame, int* scores, int* best) {
  __shared__ int block_best;
  int i = blockIdx.x * THREADS + threadIdx.x, score = 0;
  if (threadIdx.x == 0) block_best = 0;
  __syncthreads();
  if (i < count) {
    u64 random = random_at(first + i);
    ushort2 from = particles[i], to = {stepped(from.x, random), stepped(from.y, random >> 32)};
    const unsigned char* centre = frame + (to.y >> FRACTION_BITS) * SIDE + (to.x >> FRACTION_BITS);
#pragma unroll
    for (int y = -RADIUS; y <= RADIUS; ++y)
#pragma unroll
      for (int x = -RADIUS; x <= RADIUS; ++x)
        if (x * x + y * y <= RADIUS * RADIUS) score += centre[y * SIDE + x];
    moved[i] = to, scores[i] = score;
  }
  score = __reduce_max_sync(~0u, score);
  if (threadIdx.x % 32 == 0) atomicMax(&block_best, score);
  __syncthreads();
  if (threadIdx.x == 0) atomicMax(best, block_best);
}

// `weights` is by how far a score falls short of the best. Leaves their running sums within each block.
extern "C" __global__ void particles_weigh(const ushort2* __restrict__ moved, const int* __restrict__ scores, int count,
                                           const int* best, const unsigned* __restrict__ weights, unsigned* within,
                                           u64* ends, Sums* sums) {
  __shared__ u64 xs[THREADS / 32], ys[THREADS / 32];
  int i = blockIdx.x * THREADS + threadIdx.x;
  unsigned weight = i < count ? weights[min(*best - scores[i], WEIGHTS - 1)] : 0;
  ushort2 place = i < count ? moved[i] : ushort2{};
  u64 x = u64(weight) * place.x, y = u64(weight) * place.y;
  for (int lanes = 16; lanes; lanes /= 2) x += __shfl_xor_sync(~0u, x, lanes), y += __shfl_xor_sync(~0u, y, lanes);
  if (threadIdx.x % 32 == 0) xs[threadIdx.x / 32] = x, ys[threadIdx.x / 32] = y;
  unsigned sum = within[i] = running_sum(weight);
  if (threadIdx.x != THREADS - 1) return;
  for (int warp = 0; warp < THREADS / 32 - 1; ++warp) x += xs[warp], y += ys[warp];
  ends[blockIdx.x] = sum;
  atomicAdd(&sums->x, x), atomicAdd(&sums->y, y);
}

// By one block. Turns the blocks' weights into their running sums.
extern "C" __global__ void __launch_bounds__(1024) particles_total(u64* ends, int blocks, Sums* sums) {
  __shared__ u64 carried;
  u64 before = 0;
  for (int first = 0; first < blocks; first += blockDim.x) {
    int i = first + threadIdx.x;
    u64 end = before + running_sum(i < blocks ? ends[i] : 0);
    if (i < blocks) ends[i] = end;
    if (threadIdx.x == blockDim.x - 1) carried = end;
    __syncthreads();
    before = carried;
  }
  if (threadIdx.x == 0) sums->weight = before;
}

// Systematic resampling: evenly spaced marks, shifted by `phase`, on the line of all weights.
extern "C" __global__ void particles_resample(const ushort2* __restrict__ moved, ushort2* particles, int count,
                                              const unsigned* __restrict__ within, const u64* __restrict__ ends,
                                              double phase, double share) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  if (i >= count) return;
  u64 mark = (i + phase) * (ends[gridDim.x - 1] * share);
  int block = first_above(ends, gridDim.x, mark);
  unsigned rest = mark - (block ? ends[block - 1] : 0);
  particles[i] = moved[block * THREADS + first_above(within + block * THREADS, THREADS, rest)];
}
