// One step of Yee's scheme for Ez, Hx and Hy, which lie one after another. Hx is half a cell below its Ez, and Hy
// half a cell to the right. Ez is 0 on the conducting walls: the first row and column, and those after the last.

// Both half steps are in one pass over memory, for which a thread also advances the H above it and on its left.
extern "C" __global__ void fdtd2d_step(const float* __restrict__ fields, float* __restrict__ next,
                                       const float* __restrict__ responses, int width, int height, float courant) {
  int cells = width * height, i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= cells) return;
  int y = i / width, x = i % width;
  const float *ez = fields, *hx = fields + cells, *hy = fields + 2 * cells;
  int up = y ? i - width : i, left = x ? i - 1 : i;
  float own = ez[i];
  float h_below = hx[i] - courant * ((y + 1 < height ? ez[i + width] : 0) - own);
  float h_right = hy[i] + courant * ((x + 1 < width ? ez[i + 1] : 0) - own);
  float h_above = hx[up] - courant * (own - ez[up]);
  float h_left = hy[left] + courant * (own - ez[left]);
  float advanced = own + responses[i] * ((h_right - h_left) - (h_below - h_above));
  next[i] = x && y ? advanced : 0;
  next[cells + i] = h_below;
  next[2 * cells + i] = h_right;
}
