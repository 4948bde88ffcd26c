#pragma once

// A square image of the complex plane.
struct View {
  float left, top, step;
  int side, iterations;
};

constexpr int UNTESTED = 16;  // iterations in a row

__device__ inline float2 iterated(float2 z, float2 c) {
  return {fmaf(z.x, z.x, fmaf(-z.y, z.y, c.x)), fmaf(z.x + z.x, z.y, c.y)};
}

// False for the NaN that an orbit ends in.
__device__ inline bool is_inside(float2 z) { return fmaf(z.x, z.x, z.y * z.y) <= 4; }

// How many times z becomes z * z + c, from z = c, before it leaves the circle of radius 2.
// It never comes back, so only the stretch in which it left needs a test at every step.
__device__ inline int dwell_at(const View& view, int column, int row) {
  float2 c = {fmaf(column, view.step, view.left), fmaf(row, view.step, view.top)}, z = c;
  int dwell = 0;
  for (; dwell < view.iterations - UNTESTED; dwell += UNTESTED) {
    float2 ahead = z;
#pragma unroll
    for (int step = 0; step < UNTESTED; ++step) ahead = iterated(ahead, c);
    if (!is_inside(ahead)) break;
    z = ahead;
  }
  for (; dwell < view.iterations && is_inside(z); ++dwell) z = iterated(z, c);
  return dwell;
}
