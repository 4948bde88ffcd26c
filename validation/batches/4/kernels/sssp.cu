// One Bellman-Ford round: `lanes` threads relax the edges of each vertex on the frontier.
extern "C" __global__ void sssp(int active, int lanes, const int* __restrict__ frontier, const int* __restrict__ start,
                                const int* __restrict__ target, const unsigned char* __restrict__ length,
                                const int* __restrict__ before, int* after, unsigned char* changed) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread / lanes >= active) return;
  int v = frontier[thread / lanes], here = before[v];
  for (int e = start[v] + thread % lanes; e < start[v + 1]; e += lanes) {
    int u = target[e], offer = here + length[e];
    if (offer < before[u]) {
      atomicMin(&after[u], offer);
      changed[u] = 1;
    }
  }
}
