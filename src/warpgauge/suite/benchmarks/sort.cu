// A stable radix sort of pairs, after Adinets and Merrill's Onesweep: one pass counts all four digits of the keys,
// and then each digit takes one pass, which reads and writes each pair once.

#include "sort_lookback.cuh"

constexpr int THREADS = 384, ITEMS = 24;  // as in sort.py
constexpr int BLOCKS_PER_SM = 2;
constexpr int BITS = 8, DIGITS = 1 << BITS, PASSES = 32 / BITS;
constexpr int WARPS = THREADS / 32, TILE = THREADS * ITEMS;
static_assert(THREADS >= DIGITS, "each digit needs a thread");

__device__ u32 digit_of(u32 key, int pass) { return __byte_perm(key, 0, 0x4440 + pass); }

// The sum of the values of the threads before this one, among the first DIGITS. The whole block calls it.
__device__ u32 sum_before(u32 value) {
  __shared__ u32 warp_sums[DIGITS / 32];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  u32 sum = value;
  for (int step = 1; step < 32; step *= 2) {
    u32 other = __shfl_up_sync(ALL_LANES, sum, step);
    if (lane >= step) sum += other;
  }
  if (lane == 31 && warp < DIGITS / 32) warp_sums[warp] = sum;
  __syncthreads();
  return sum - value + __reduce_add_sync(ALL_LANES, lane < min(warp, DIGITS / 32) ? warp_sums[lane] : 0);
}

// A ballot for each bit is quicker than __match_any_sync, whose time grows with the number of different values.
__device__ u32 lanes_with(u32 digit) {
  u32 lanes = ALL_LANES;
#pragma unroll
  for (int bit = 0; bit < BITS; ++bit) {
    u32 alike;
    asm volatile(
        "{ .reg .pred set; setp.ne.u32 set, %1, 0; vote.sync.ballot.b32 %0, set, -1; @!set not.b32 %0, %0; }"
        : "=r"(alike)
        : "r"(digit & 1 << bit));
    lanes &= alike;
  }
  return lanes;
}

// The first row of the states has totals, so the walk ends there.
__device__ u32 look_back(const u32* state) {
  u32 sum = 0, seen;
  do {
    state -= DIGITS;
    do seen = peek(state);
    while (!seen);
    sum += seen & COUNT;
  } while (!(seen & TOTAL));
  return sum;
}

// `states` is [PASSES][pass_words]. The counts go to the first row of each pass.
extern "C" __global__ void sort_count(const u32* __restrict__ keys, int pairs, u32* states, int pass_words) {
  __shared__ u32 counts[PASSES * DIGITS];
  for (int i = threadIdx.x; i < PASSES * DIGITS; i += blockDim.x) counts[i] = 0;
  __syncthreads();
  auto count = [&](u32 key) {
    for (int pass = 0; pass < PASSES; ++pass) atomicAdd(&counts[pass * DIGITS + digit_of(key, pass)], 1);
  };
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  for (int i = thread; i < pairs / 4; i += gridDim.x * blockDim.x) {
    uint4 four = reinterpret_cast<const uint4*>(keys)[i];
    count(four.x), count(four.y), count(four.z), count(four.w);
  }
  if (thread < pairs % 4) count(keys[pairs - 1 - thread]);
  __syncthreads();
  for (int i = threadIdx.x; i < PASSES * DIGITS; i += blockDim.x)
    atomicAdd(&states[i / DIGITS * pass_words + i % DIGITS], counts[i]);
}

// Turns the counts into the place of each digit's first pair. A block for each pass.
extern "C" __global__ void sort_starts(u32* states, int pass_words) {
  u32& state = states[blockIdx.x * pass_words + threadIdx.x];
  state = TOTAL | sum_before(state);
}

// `states` has a row of DIGITS for the starts, one for each tile, and one that begins with the tickets.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    sort_pass(const u32* __restrict__ keys, const u32* __restrict__ values, u32* __restrict__ sorted_keys,
              u32* __restrict__ sorted_values, int pairs, u32* states, int pass) {
  extern __shared__ uint2 in_order[];    // the tile's pairs, by digit
  __shared__ u32 places[WARPS][DIGITS];  // first each warp's counts, then where in `in_order` its next pair goes
  __shared__ u32 shifts[DIGITS];         // from a place in `in_order` to one in the output
  int thread = threadIdx.x, lane = thread % 32, warp = thread / 32;
  for (int digit = lane; digit < DIGITS; digit += 32) places[warp][digit] = 0;
  int tile = take_tile(states + (gridDim.x + 1) * DIGITS);

  // The last tile is filled up with the largest key, which stays at its end.
  int first = tile * TILE + warp * 32 * ITEMS + lane, left = pairs - first;
  keys += first, values += first;
  u32 key[ITEMS], value[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) key[i] = 32 * i < left ? keys[32 * i] : ~0u;
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) value[i] = 32 * i < left ? values[32 * i] : 0;
  // Not digit_of: the compiler would then keep these addresses for the ranking, and spill.
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) atomicAdd(&places[warp][(key[i] >> BITS * pass) % DIGITS], 1);
  __syncthreads();

  // Counting ahead of ranking lets the counts be published long before later tiles want them.
  u32 count = 0, *state = states + (tile + 1) * DIGITS + thread;
  if (thread < DIGITS) {
    for (int w = 0; w < WARPS; ++w) count += places[w][thread];
    publish(state, OWN | count);
  }
  u32 start = sum_before(count);
  if (thread < DIGITS) {
    for (u32 w = 0, place = start; w < WARPS; ++w) {
      u32 own = places[w][thread];
      places[w][thread] = place;
      place += own;
    }
  }
  __syncthreads();

  u32 lanes_before = (1u << lane) - 1;
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    u32 digit = digit_of(key[i], pass), alike = lanes_with(digit);
    u32 rank = __popc(alike & lanes_before), place = 0;
    int last = 31 - __clz(alike);
    if (lane == last) place = atomicAdd(&places[warp][digit], rank + 1);
    place = __shfl_sync(ALL_LANES, place, last) + rank;
    in_order[place] = {key[i], value[i]};
  }

  if (thread < DIGITS) {
    u32 before = look_back(state);
    publish(state, TOTAL | (before + count));
    shifts[thread] = before - start;
  }
  __syncthreads();

  left = pairs - tile * TILE - thread;
  auto write = [&](int i) {
    uint2 pair = in_order[i * THREADS + thread];
    u32 place = shifts[digit_of(pair.x, pass)] + i * THREADS + thread;
    sorted_keys[place] = pair.x;
    sorted_values[place] = pair.y;
  };
  if (left > TILE - THREADS) {
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) write(i);
  } else {
#pragma unroll 1
    for (int i = 0; i * THREADS < left; ++i) write(i);
  }
}
