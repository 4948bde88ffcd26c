// Scores rows with a boosted forest of complete trees, reading features in place or from a staged tile.
struct __align__(8) Node {
  int feature;
  float value;
};

__device__ float score(const Node* __restrict__ nodes, int trees, int depth, const float* row, int stride) {
  float sum = 0;
  for (int t = 0; t < trees; t++, nodes += 2 << depth) {
    int at = 1;
    for (int d = 0; d < depth; d++) {
      Node node = nodes[at];
      at = 2 * at + (row[node.feature * stride] > node.value);
    }
    sum += nodes[at].value;
  }
  return sum;
}

extern "C" __global__ void forest_direct(int features, int trees, int depth, const Node* nodes, const float* x,
                                         float* y) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  y[row] = score(nodes, trees, depth, x + row * features, 1);
}

extern "C" __global__ void forest_staged(int features, int trees, int depth, const Node* nodes, const float* x,
                                         float* y) {
  extern __shared__ float tile[];
  int first = blockIdx.x * blockDim.x;
  for (int i = threadIdx.x; i < blockDim.x * features; i += blockDim.x)
    tile[i % features * blockDim.x + i / features] = x[first * features + i];
  __syncthreads();
  y[first + threadIdx.x] = score(nodes, trees, depth, tile + threadIdx.x, blockDim.x);
}
