// A whole program for `warpgauge run`: breadth-first search of a random graph, a level a launch.
#include <cstdio>
#include <cstdlib>
#include <queue>
#include <random>
#include <vector>

constexpr int DEGREE = 6;

__global__ void start(int nodes, int* level) {
  int node = blockIdx.x * blockDim.x + threadIdx.x;
  if (node < nodes) level[node] = node ? -1 : 0;
}

__global__ void expand(int nodes, int depth, const int* edges, int* level, int* changed) {
  int node = blockIdx.x * blockDim.x + threadIdx.x;
  if (node >= nodes || level[node] != depth) return;
  for (int edge = node * DEGREE; edge < (node + 1) * DEGREE; edge++)
    if (level[edges[edge]] < 0) level[edges[edge]] = depth + 1, *changed = 1;
}

int main(int argc, char** argv) {
  int nodes = argc > 1 ? atoi(argv[1]) : 1 << 20, blocks = (nodes + 255) / 256;
  std::mt19937 random(1);
  std::vector<int> edges(nodes * DEGREE), found(nodes), expected(nodes, -1);
  for (int& target : edges) target = random() % nodes;

  int *d_edges, *d_level, *d_changed, depth = 0;
  cudaMalloc(&d_edges, edges.size() * sizeof(int));
  cudaMalloc(&d_level, nodes * sizeof(int));
  cudaMalloc(&d_changed, sizeof(int));
  cudaMemcpy(d_edges, edges.data(), edges.size() * sizeof(int), cudaMemcpyHostToDevice);
  start<<<blocks, 256>>>(nodes, d_level);
  for (int changed = 1; changed; depth++) {
    cudaMemset(d_changed, 0, sizeof(int));
    expand<<<blocks, 256>>>(nodes, depth, d_edges, d_level, d_changed);
    cudaMemcpy(&changed, d_changed, sizeof(int), cudaMemcpyDeviceToHost);
  }
  cudaMemcpy(found.data(), d_level, nodes * sizeof(int), cudaMemcpyDeviceToHost);

  std::queue<int> queue({0});
  for (expected[0] = 0; !queue.empty(); queue.pop())
    for (int edge = queue.front() * DEGREE; edge < (queue.front() + 1) * DEGREE; edge++)
      if (expected[edges[edge]] < 0) expected[edges[edge]] = expected[queue.front()] + 1, queue.push(edges[edge]);
  printf("%d levels, %s\n", depth, found == expected ? "as on the CPU" : "WRONG");
  return found != expected;
}
