// One level of JPEG 2000's wavelet transforms, by lifting. A block takes a tile with its halo. Each thread lifts a
// whole column in registers and then a whole row, and shared memory turns the one into the other.

constexpr int SIDE = 64, HALO = 4, INNER = SIDE - 2 * HALO;
constexpr int EVEN = 0, ODD = 1;

// Each step spoils one more sample at either end of the line, and the halo takes that.
template <int PARITY, class T, class Change>
__device__ void lift(T (&line)[SIDE], Change change) {
#pragma unroll
  for (int i = 2 - PARITY; i < SIDE - 1; i += 2) line[i] += change(line[i - 1] + line[i + 1]);
}

__device__ void analyse(int (&line)[SIDE]) {
  lift<ODD>(line, [](int sum) { return -(sum >> 1); });
  lift<EVEN>(line, [](int sum) { return (sum + 2) >> 2; });
}

__device__ void synthesise(int (&line)[SIDE]) {
  lift<EVEN>(line, [](int sum) { return -((sum + 2) >> 2); });
  lift<ODD>(line, [](int sum) { return sum >> 1; });
}

constexpr float ALPHA = -1.586134342f, BETA = -0.05298011857f, GAMMA = 0.8829110755f, DELTA = 0.4435068520f;
constexpr float K = 1.230174105f;

__device__ void scale(float (&line)[SIDE], float even, float odd) {
#pragma unroll
  for (int i = 0; i < SIDE; ++i) line[i] *= i % 2 ? odd : even;
}

__device__ void analyse(float (&line)[SIDE]) {
  lift<ODD>(line, [](float sum) { return ALPHA * sum; });
  lift<EVEN>(line, [](float sum) { return BETA * sum; });
  lift<ODD>(line, [](float sum) { return GAMMA * sum; });
  lift<EVEN>(line, [](float sum) { return DELTA * sum; });
  scale(line, 1 / K, K);
}

__device__ void synthesise(float (&line)[SIDE]) {
  scale(line, K, 1 / K);
  lift<EVEN>(line, [](float sum) { return -DELTA * sum; });
  lift<ODD>(line, [](float sum) { return -GAMMA * sum; });
  lift<EVEN>(line, [](float sum) { return -BETA * sum; });
  lift<ODD>(line, [](float sum) { return -ALPHA * sum; });
}

// A thread writes only the row or column of the tile that it last read, so one barrier is enough.
template <bool TO_ROWS, class T>
__device__ void turn(T (&line)[SIDE], T (&tile)[SIDE][SIDE + 1]) {
#pragma unroll
  for (int i = 0; i < SIDE; ++i) (TO_ROWS ? tile[i][threadIdx.x] : tile[threadIdx.x][i]) = line[i];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < SIDE; ++i) line[i] = TO_ROWS ? tile[threadIdx.x][i] : tile[i][threadIdx.x];
}

// Beyond its ends a signal is its own mirror image.
__device__ int mirrored(int i, int size) {
  if (i >= 0 && i < size) return i;
  int period = max(2 * size - 2, 1);
  i = abs(i) % period;
  return i < size ? i : period - i;
}

// The low band comes first, and then the high one.
__device__ int in_bands(int i, int size) { return i / 2 + i % 2 * ((size + 1) / 2); }

struct Level {
  int width, height;
  int pitch, low_pitch;  // of the bands, and of the band that is low both ways, which the next level works on

  __device__ int tiles_across() const { return (width + INNER - 1) / INNER; }
  __device__ int top() const { return blockIdx.x / tiles_across() * INNER - HALO; }
  __device__ int column() const { return blockIdx.x % tiles_across() * INNER - HALO + threadIdx.x; }
  __device__ bool owns_column() const { return threadIdx.x >= HALO && threadIdx.x < SIDE - HALO && column() < width; }
};

template <class T>
__device__ void forward(const T* __restrict__ image, T* bands, T* low, Level level) {
  __shared__ T tile[SIDE][SIDE + 1];
  __shared__ int rows[SIDE];
  int top = level.top(), x = mirrored(level.column(), level.width);
  rows[threadIdx.x] = mirrored(top + threadIdx.x, level.height);
  __syncthreads();
  T line[SIDE];
#pragma unroll
  for (int i = 0; i < SIDE; ++i) line[i] = image[rows[i] * level.width + x];
  analyse(line);
  turn<true>(line, tile);
  analyse(line);
  turn<false>(line, tile);
  if (!level.owns_column()) return;
  int column = in_bands(x, level.width), even_pitch = x % 2 ? level.pitch : level.low_pitch;
  T *even = (x % 2 ? bands : low) + column, *odd = bands + in_bands(1, level.height) * level.pitch + column;
#pragma unroll
  for (int i = HALO; i < SIDE - HALO; ++i) {
    int row = top / 2 + i / 2;
    if (top + i < level.height) (i % 2 ? odd[row * level.pitch] : even[row * even_pitch]) = line[i];
  }
}

template <class T>
__device__ void inverse(T* __restrict__ image, const T* __restrict__ bands, const T* __restrict__ low, Level level) {
  __shared__ T tile[SIDE][SIDE + 1];
  __shared__ int rows[SIDE];
  int top = level.top(), x = mirrored(level.column(), level.width);
  rows[threadIdx.x] = in_bands(mirrored(top + threadIdx.x, level.height), level.height);
  __syncthreads();
  int column = in_bands(x, level.width), even_pitch = x % 2 ? level.pitch : level.low_pitch;
  const T *even = (x % 2 ? bands : low) + column, *odd = bands + column;
  // A signal of one sample has no high band.
  bool has_even = level.width > 1 || threadIdx.x % 2 == 0, has_odd = has_even && level.height > 1;
  T line[SIDE];
#pragma unroll
  for (int i = 0; i < SIDE; i += 2) {
    line[i] = has_even ? even[rows[i] * even_pitch] : 0;
    line[i + 1] = has_odd ? odd[rows[i + 1] * level.pitch] : 0;
  }
  turn<true>(line, tile);
  synthesise(line);
  turn<false>(line, tile);
  synthesise(line);
  if (!level.owns_column()) return;
#pragma unroll
  for (int i = HALO; i < SIDE - HALO; ++i)
    if (top + i < level.height) image[(top + i) * level.width + x] = line[i];
}

#define KERNEL(name, T, direction)                                                                   \
  extern "C" __global__ void __launch_bounds__(SIDE) name(T* image, T* bands, T* low, Level level) { \
    direction(image, bands, low, level);                                                             \
  }

KERNEL(dwt2d_53_forward, int, forward)
KERNEL(dwt2d_53_inverse, int, inverse)
KERNEL(dwt2d_97_forward, float, forward)
KERNEL(dwt2d_97_inverse, float, inverse)
