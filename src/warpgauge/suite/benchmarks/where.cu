// SELECT * FROM table WHERE key < bound, in one pass that keeps the order. A row is a key and a payload.

#include "sort_lookback.cuh"

// As in where.py. A state has a line to itself, since accesses to one line queue up in L2.
constexpr int THREADS = 256, ITEMS = 32, STATE_WORDS = 32;
constexpr int BLOCKS_PER_SM = 3;
constexpr int WARPS = THREADS / 32, TILE = THREADS * ITEMS;

// The count of all the tiles before this one. A warp calls it, and reads 32 states at a time.
__device__ u32 look_back(const u32* states, int tile, int lane) {
  u32 sum = 0, totals = 0;
  for (int other = tile - 1 - lane; !totals; other -= 32) {
    u32 seen;
    do seen = other < 0 ? TOTAL : peek(states + other * STATE_WORDS);
    while (__any_sync(ALL_LANES, !seen));
    totals = __ballot_sync(ALL_LANES, seen & TOTAL);
    bool is_covered = totals & ((1u << lane) - 1);  // by the total of a later tile
    sum += __reduce_add_sync(ALL_LANES, is_covered ? 0 : seen & COUNT);
  }
  return sum;
}

// `states` has a place for each tile, and then the tickets.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    where_select(const uint2* __restrict__ table, uint2* __restrict__ chosen, u32* count, int rows, u32 bound,
                 u32* states) {
  __shared__ u32 warp_counts[WARPS], tile_start;
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  int tile = take_tile(states + gridDim.x * STATE_WORDS);

  int first = tile * TILE + warp * 32 * ITEMS + lane, left = rows - first;
  table += first;
  uint2 row[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) row[i] = 32 * i < left ? table[32 * i] : uint2{bound, 0};
  u32 own = 0;
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) own += row[i].x < bound;
  own = __reduce_add_sync(ALL_LANES, own);
  if (lane == 0) warp_counts[warp] = own;
  __syncthreads();

  if (warp == 0) {
    u32 in_tile = __reduce_add_sync(ALL_LANES, lane < WARPS ? warp_counts[lane] : 0);
    if (lane == 0) publish(states + tile * STATE_WORDS, OWN | in_tile);
    u32 before = look_back(states, tile, lane);
    if (lane == 0) {
      publish(states + tile * STATE_WORDS, TOTAL | (before + in_tile));
      tile_start = before;
      if (tile == gridDim.x - 1) *count = before + in_tile;
    }
  }
  u32 place = __reduce_add_sync(ALL_LANES, lane < warp ? warp_counts[lane] : 0);
  __syncthreads();

  place += tile_start;
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    u32 lanes = __ballot_sync(ALL_LANES, row[i].x < bound);
    if (row[i].x < bound) chosen[place + __popc(lanes & ((1u << lane) - 1))] = row[i];
    place += __popc(lanes);
  }
}
