// Breadth-first search, top-down, with one launch for each level and the frontier in a queue.

constexpr int WARPS = 8;     // of a block
constexpr int STAGED = 256;  // vertices that a warp gathers before it takes room in the queue
constexpr unsigned ALL = ~0u;

extern "C" __global__ void bfs_start(int* depths, int vertices, int root, int* frontier, int* found) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < vertices) depths[i] = i == root ? 0 : -1;
  if (i == 0) frontier[0] = root, found[0] = 0;
}

__device__ void append(int* queue, int* length, const int* staged, int count, int lane) {
  int first = lane == 0 ? atomicAdd(length, count) : 0;
  first = __shfl_sync(ALL, first, 0);
  __syncwarp();
  for (int i = lane; i < count; i += 32) queue[first + i] = staged[i];
  __syncwarp();
}

// A warp takes 32 vertices and shares their edges evenly among its lanes, whatever their degrees.
// The levels count what they find in found[0] and found[1] by turns.
extern "C" __global__ void __launch_bounds__(32 * WARPS)
    bfs_expand(const int* __restrict__ offsets, const int* __restrict__ edges, int* depths,
               const int* __restrict__ frontier, int size, int* next, int* found, int level) {
  __shared__ int staging[WARPS][STAGED];
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
  int *staged = staging[threadIdx.x / 32], count = 0;
  if (i == 0) found[(level + 1) % 2] = 0;

  int first = 0, degree = 0;
  if (i < size) {
    int vertex = frontier[i];
    first = offsets[vertex];
    degree = offsets[vertex + 1] - first;
  }
  int end = degree;  // of this lane's edges among the warp's
  for (int step = 1; step < 32; step *= 2) {
    int below = __shfl_up_sync(ALL, end, step);
    if (lane >= step) end += below;
  }
  int total = __shfl_sync(ALL, end, 31), shift = first - (end - degree);

  for (int base = 0; base < total; base += 32) {
    int rank = base + lane, owner = 0;
    for (int step = 16; step; step /= 2)
      if (__shfl_sync(ALL, end, owner + step - 1) <= rank) owner += step;
    int edge = __shfl_sync(ALL, shift, owner) + rank;
    int neighbour = rank < total ? edges[edge] : -1;
    bool claimed = neighbour >= 0 && depths[neighbour] < 0 && atomicCAS(&depths[neighbour], -1, level + 1) < 0;
    unsigned claims = __ballot_sync(ALL, claimed);
    if (claimed) staged[count + __popc(claims & ((1u << lane) - 1))] = neighbour;
    count += __popc(claims);
    if (count > STAGED - 32) {
      append(next, &found[level % 2], staged, count, lane);
      count = 0;
    }
  }
  if (count) append(next, &found[level % 2], staged, count, lane);
}
