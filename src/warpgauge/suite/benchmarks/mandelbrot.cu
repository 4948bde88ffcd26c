// The Mandelbrot set by escape time, with one thread for each pixel.

#include "mandelbrot.cuh"

extern "C" __global__ void mandelbrot_pixels(int* dwells, View view) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (column < view.side && row < view.side) dwells[row * view.side + column] = dwell_at(view, column, row);
}
