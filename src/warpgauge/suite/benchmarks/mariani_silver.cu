// The Mandelbrot set by Mariani and Silver's algorithm: a rectangle whose border has one dwell has it throughout.
// It launches kernels, so it must be compiled as relocatable code and linked with cudadevrt.

#include "mandelbrot.cuh"

constexpr int SPLIT = 4;      // parts of a side
constexpr int SMALLEST = 32;  // a side that is not worth a launch

// The grid divides `whole` among its blocks: x and y are its corner, z and w its width and height.
extern "C" __global__ void mariani_silver(int* dwells, View view, int4 whole, int splits_left) {
  int left = whole.x + whole.z * blockIdx.x / gridDim.x, top = whole.y + whole.w * blockIdx.y / gridDim.y;
  int width = whole.x + whole.z * (blockIdx.x + 1) / gridDim.x - left;
  int height = whole.y + whole.w * (blockIdx.y + 1) / gridDim.y - top;
  if (width == 0 || height == 0) return;

  __shared__ int corner;
  int lowest = view.iterations, highest = 0;
  for (int i = threadIdx.x; i < 2 * (width + height); i += blockDim.x) {
    int down = i - 2 * width;
    int column = left + (down < 0 ? i % width : down / height * (width - 1));
    int row = top + (down < 0 ? i / width * (height - 1) : down % height);
    int dwell = dwells[row * view.side + column] = dwell_at(view, column, row);
    lowest = min(lowest, dwell), highest = max(highest, dwell);
    if (i == 0) corner = dwell;
  }
  __syncthreads();
  bool uniform = __syncthreads_and(lowest >= corner && highest <= corner);

  int4 inner = {left + 1, top + 1, max(width - 2, 0), max(height - 2, 0)};
  if (!uniform && splits_left && min(width, height) > SMALLEST) {
    if (threadIdx.x) return;
    mariani_silver<<<dim3(SPLIT, SPLIT), blockDim, 0, cudaStreamFireAndForget>>>(dwells, view, inner, splits_left - 1);
    return;
  }
  for (int i = threadIdx.x; i < inner.z * inner.w; i += blockDim.x) {
    int column = inner.x + i % inner.z, row = inner.y + i / inner.z;
    dwells[row * view.side + column] = uniform ? corner : dwell_at(view, column, row);
  }
}
