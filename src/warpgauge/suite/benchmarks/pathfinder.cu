// The cheapest way down a wall of weights, moving at most one column aside in each row.
// A launch advances up to HALO rows. Each block also works on HALO columns at both its sides, of which one more goes
// stale with every row, and so it needs nothing from the other blocks.

constexpr int THREADS = 256;
constexpr int OWN = 8;  // columns of a thread
constexpr int HALO = 128;
constexpr int AHEAD = 8;  // rows that are loaded together
constexpr int FAR = 1 << 30;

// `groups` is the width in units of OWN columns. What lies beside the wall has the highest weight, so no path gains
// by going there. `before` is null for the first rows.
extern "C" __global__ void __launch_bounds__(THREADS)
    pathfinder_rows(const uint2* __restrict__ wall, int groups, int rows, const int4* __restrict__ before,
                    int4* __restrict__ after) {
  __shared__ int firsts[2][THREADS], lasts[2][THREADS];
  int t = threadIdx.x, group = blockIdx.x * (THREADS - 2 * HALO / OWN) - HALO / OWN + t;
  bool inside = group >= 0 && group < groups;

  int start = inside ? 0 : FAR;
  int4 low = {start, start, start, start}, high = low;
  if (inside && before) low = before[2 * group], high = before[2 * group + 1];
  int costs[OWN] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};

  for (int row = 0; row < rows; row += AHEAD) {
    uint2 weights[AHEAD];
#pragma unroll
    for (int k = 0; k < AHEAD; ++k)
      weights[k] = inside && row + k < rows ? wall[size_t(row + k) * groups + group] : uint2{~0u, ~0u};
#pragma unroll
    for (int k = 0; k < AHEAD; ++k) {
      if (row + k >= rows) break;
      firsts[k % 2][t] = costs[0];
      lasts[k % 2][t] = costs[OWN - 1];
      __syncthreads();
      int left = lasts[k % 2][max(t - 1, 0)], beyond = firsts[k % 2][min(t + 1, THREADS - 1)];
#pragma unroll
      for (int j = 0; j < OWN; ++j) {
        int above = costs[j], right = j + 1 < OWN ? costs[j + 1] : beyond;
        int weight = (j < 4 ? weights[k].x : weights[k].y) >> 8 * (j % 4) & 0xFF;
        costs[j] = min(min(left, above), right) + weight;
        left = above;
      }
    }
  }
  if (inside && t >= HALO / OWN && t < THREADS - HALO / OWN) {
    after[2 * group] = {costs[0], costs[1], costs[2], costs[3]};
    after[2 * group + 1] = {costs[4], costs[5], costs[6], costs[7]};
  }
}
