// Lloyd's algorithm. Points, centres and sums have the feature as their first axis.

using u64 = unsigned long long;

constexpr int BLOCK = 128;
constexpr int OWN_POINTS = 2, TILE_CLUSTERS = 16, TILE_FEATURES = 32;
// Coordinates lie from 0 to 1 and are summed in fixed point, so that the order of the atomics changes nothing.
constexpr int SUMMED_POINTS = 2048;
constexpr float ONE = 1 << 20;

extern "C" __global__ void __launch_bounds__(BLOCK)
    kmeans_assign(const float* __restrict__ points, const float* __restrict__ centres, int* labels, int count,
                  int features, int clusters) {
  __shared__ __align__(16) float tile[TILE_FEATURES][TILE_CLUSTERS];
  int first_point = blockIdx.x * BLOCK * OWN_POINTS + threadIdx.x, nearest[OWN_POINTS] = {};
  float least[OWN_POINTS];
  for (float& x : least) x = INFINITY;
  for (int first_cluster = 0; first_cluster < clusters; first_cluster += TILE_CLUSTERS) {
    float squares[OWN_POINTS][TILE_CLUSTERS] = {};
    for (int first_feature = 0; first_feature < features; first_feature += TILE_FEATURES) {
      int depth = min(TILE_FEATURES, features - first_feature);
      __syncthreads();
      for (int i = threadIdx.x; i < depth * TILE_CLUSTERS; i += BLOCK) {
        int f = i / TILE_CLUSTERS, c = i % TILE_CLUSTERS, cluster = first_cluster + c;
        tile[f][c] = cluster < clusters ? centres[(first_feature + f) * clusters + cluster] : INFINITY;
      }
      __syncthreads();
#pragma unroll 4
      for (int f = 0; f < depth; ++f)
        for (int p = 0; p < OWN_POINTS; ++p) {
          float x = points[(first_feature + f) * count + min(first_point + p * BLOCK, count - 1)];
          for (int c = 0; c < TILE_CLUSTERS; ++c) squares[p][c] += (x - tile[f][c]) * (x - tile[f][c]);
        }
    }
    for (int p = 0; p < OWN_POINTS; ++p)
      for (int c = 0; c < TILE_CLUSTERS; ++c)
        if (squares[p][c] < least[p]) least[p] = squares[p][c], nearest[p] = first_cluster + c;
  }
  for (int p = 0; p < OWN_POINTS; ++p)
    if (first_point + p * BLOCK < count) labels[first_point + p * BLOCK] = nearest[p];
}

// A block sums one feature of some points. One more feature, which is always 1, counts them.
extern "C" __global__ void kmeans_sum(const float* __restrict__ points, const int* __restrict__ labels, u64* sums,
                                      int count, int features, int clusters) {
  extern __shared__ unsigned partial[];
  int feature = blockIdx.y;
  for (int c = threadIdx.x; c < clusters; c += BLOCK) partial[c] = 0;
  __syncthreads();
  int end = min(count, (blockIdx.x + 1) * SUMMED_POINTS);
#pragma unroll 4
  for (int i = blockIdx.x * SUMMED_POINTS + threadIdx.x; i < end; i += BLOCK)
    atomicAdd(&partial[labels[i]], __float2uint_rn(feature < features ? points[feature * count + i] * ONE : ONE));
  __syncthreads();
  for (int c = threadIdx.x; c < clusters; c += BLOCK)
    if (partial[c]) atomicAdd(&sums[feature * clusters + c], u64(partial[c]));
}

// A block moves one centre, unless it has no points, and clears its sums.
extern "C" __global__ void kmeans_move(u64* sums, const float* previous, float* centres, int features, int clusters) {
  double weight = sums[features * clusters + blockIdx.x];
  __syncthreads();
  for (int f = threadIdx.x; f <= features; f += BLOCK) {
    int at = f * clusters + blockIdx.x;
    if (f < features) centres[at] = weight ? float(sums[at] / weight) : previous[at];
    sums[at] = 0;
  }
}
