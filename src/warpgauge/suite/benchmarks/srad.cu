// Speckle-reducing anisotropic diffusion (Yu and Acton, 2002). Each iteration measures the speckle in a corner of the
// image that is known to be even, and then diffuses wherever the image varies no more than that.

constexpr int THREADS = 256;
constexpr int TILE = 32;
constexpr int REGION = 64;  // the side of that corner
constexpr float RATE = 0.125f;  // a quarter of the time step
constexpr double LEAST_SPECKLE = 1e-10;

// By one block. The speckle is the variance over the square of the mean.
__device__ void measure(const float* image, int rows, int columns, float* speckle) {
  __shared__ double2 partial[THREADS / 32];
  double sum = 0, squares = 0;
#pragma unroll
  for (int k = 0; k < REGION * REGION / THREADS; ++k) {
    int row = k * (THREADS / REGION) + threadIdx.x / REGION, column = threadIdx.x % REGION;
    double value = row < rows && column < columns ? image[row * columns + column] : 0;
    sum += value, squares += value * value;
  }
  for (int lanes = 16; lanes; lanes /= 2)
    sum += __shfl_down_sync(~0u, sum, lanes), squares += __shfl_down_sync(~0u, squares, lanes);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = {sum, squares};
  __syncthreads();
  if (threadIdx.x) return;
  for (int warp = 1; warp < THREADS / 32; ++warp) sum += partial[warp].x, squares += partial[warp].y;
  *speckle = fmax(min(rows, REGION) * min(columns, REGION) * squares / (sum * sum) - 1, LEAST_SPECKLE);
}

// A pixel needs its own coefficient and those below it and to its right, and each of those its four neighbours.
__device__ void diffuse(const float* image, float* next, int rows, int columns, float speckle, int tile) {
  constexpr int WIDE = TILE + 3, NARROW = TILE + 1;
  __shared__ float pixels[WIDE][WIDE], coefficients[NARROW][NARROW];
  int across = (columns + TILE - 1) / TILE, top = tile / across * TILE, left = tile % across * TILE;

#pragma unroll
  for (int first = 0; first < WIDE * WIDE; first += THREADS) {
    int i = first + threadIdx.x, y = i / WIDE, x = i % WIDE;
    int row = min(max(top + y - 1, 0), rows - 1), column = min(max(left + x - 1, 0), columns - 1);
    if (y < WIDE) pixels[y][x] = image[row * columns + column];
  }
  __syncthreads();

  for (int i = threadIdx.x; i < NARROW * NARROW; i += THREADS) {
    int y = i / NARROW + 1, x = i % NARROW + 1;
    float own = pixels[y][x], north = pixels[y - 1][x] - own, south = pixels[y + 1][x] - own;
    float west = pixels[y][x - 1] - own, east = pixels[y][x + 1] - own;
    float bend = (north + south + west + east) / 4, mean_squared = (own + bend) * (own + bend);
    float variation = (north * north + south * south + west * west + east * east) / 2 - bend * bend;
    // The paper's coefficient, over a common denominator.
    float ratio = __fdividef(speckle * (1 + speckle) * mean_squared, speckle * speckle * mean_squared + variation);
    coefficients[y - 1][x - 1] = __saturatef(ratio);
  }
  __syncthreads();

#pragma unroll
  for (int first = 0; first < TILE; first += THREADS / TILE) {
    int y = first + threadIdx.x / TILE, x = threadIdx.x % TILE;
    float own = pixels[y + 1][x + 1];
    float flow = coefficients[y][x] * ((pixels[y][x + 1] - own) + (pixels[y + 1][x] - own)) +
                 coefficients[y + 1][x] * (pixels[y + 2][x + 1] - own) +
                 coefficients[y][x + 1] * (pixels[y + 1][x + 2] - own);
    if (top + y < rows && left + x < columns) next[(top + y) * columns + left + x] = own + RATE * flow;
  }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    srad_measure(const float* image, int rows, int columns, float* speckle) {
  measure(image, rows, columns, speckle);
}

extern "C" __global__ void __launch_bounds__(THREADS)
    srad_diffuse(const float* image, float* next, int rows, int columns, const float* speckle) {
  diffuse(image, next, rows, columns, *speckle, blockIdx.x);
}
