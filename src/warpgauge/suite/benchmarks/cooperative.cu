// All of SRAD's iterations in one launch, whose blocks are all resident and wait for each other.

#include <cooperative_groups.h>

#include "srad.cu"

// Left alone, the compiler spends so many registers on the loops that only three blocks fit on an SM.
extern "C" __global__ void __launch_bounds__(THREADS, 4)
    srad_cooperative(float* image, float* next, int rows, int columns, float* speckle, int tiles, int iterations) {
  auto grid = cooperative_groups::this_grid();
  for (int iteration = 0; iteration < iterations; ++iteration) {
    if (blockIdx.x == 0) measure(image, rows, columns, speckle);
    grid.sync();
    float measured = *speckle;
    for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
      diffuse(image, next, rows, columns, measured, tile);
      __syncthreads();
    }
    grid.sync();
    float* older = image;
    image = next, next = older;
  }
}
