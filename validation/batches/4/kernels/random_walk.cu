// Uniform random walks for graph embeddings, one walker a thread. Every vertex has an edge.
extern "C" __global__ void random_walk(int walkers, int steps, const int* __restrict__ start,
                                       const int* __restrict__ target, int* __restrict__ walks) {
  int w = blockIdx.x * blockDim.x + threadIdx.x;
  if (w >= walkers) return;
  unsigned state = 2654435761u * (w + 1);
  for (int s = 0, v = w; s < steps; s++) {
    state ^= state << 13, state ^= state >> 17, state ^= state << 5;
    v = target[start[v] + state % (start[v + 1] - start[v])];
    walks[w * steps + s] = v;
  }
}
