// Needleman-Wunsch with a linear gap cost. A launch fills one antidiagonal of tiles in every pair's matrix, a warp
// to a tile. A lane owns four rows and runs one column behind the lane above. Of the scores only the tiles' borders
// are kept, and of each cell two bits: the move that led to it.

constexpr int LANES = 32, OWN_ROWS = 4, TILE = LANES * OWN_ROWS, LETTERS = 20;
constexpr int STEPS_PER_WORD = 4, WORDS = (TILE + LANES) / STEPS_PER_WORD;
enum Move : unsigned { END, DIAGONAL, DOWN, RIGHT };

using Letter = unsigned char;

struct __align__(16) Trail {
  unsigned words[WORDS][LANES];
};

struct Matrix {
  int rows, columns;

  __device__ int tiles_down() const { return (rows + TILE - 1) / TILE; }
  __device__ int tiles_across() const { return (columns + TILE - 1) / TILE; }
  __device__ size_t tile(size_t pair, int y, int x) const { return (pair * tiles_down() + y) * tiles_across() + x; }
};

// What a tile leaves for the one on its right.
struct Edge {
  int corner, scores[TILE];
};

extern "C" __global__ void __launch_bounds__(LANES)
    nw_fill(const Letter* __restrict__ firsts, const Letter* __restrict__ seconds,
            const signed char* __restrict__ table, int* bottoms, Edge* edges, Trail* trails, Matrix matrix, int gap,
            int antidiagonal, int first_tile_y) {
  __shared__ char4 profile[LETTERS][LANES];  // each letter's scores against a lane's rows
  __shared__ int above[TILE], below[TILE], letters[TILE];
  size_t pair = blockIdx.x;
  int lane = threadIdx.x, tile_y = first_tile_y + blockIdx.y, tile_x = antidiagonal - tile_y;
  int top = tile_y * TILE, left = tile_x * TILE, width = min(TILE, matrix.columns - left);
  int* bottom = bottoms + pair * matrix.columns + left;
  Edge& edge = edges[pair * matrix.tiles_down() + tile_y];
  for (int x = lane; x < width; x += LANES) {
    above[x] = top ? bottom[x] : -gap * (left + x + 1);
    letters[x] = seconds[pair * matrix.columns + left + x];
  }
  int scores[OWN_ROWS];
  const signed char* own[OWN_ROWS];
  for (int r = 0; r < OWN_ROWS; ++r) {
    int y = lane * OWN_ROWS + r;
    scores[r] = left ? edge.scores[y] : -gap * (top + y + 1);
    own[r] = table + LETTERS * firsts[pair * matrix.rows + min(top + y, matrix.rows - 1)];
  }
  for (int k = 0; k < LETTERS; ++k) profile[k][lane] = {own[0][k], own[1][k], own[2][k], own[3][k]};
  int corner = __shfl_up_sync(~0u, scores[OWN_ROWS - 1], 1);
  if (lane == 0) corner = left ? edge.corner : -gap * top;
  __syncwarp();

  Trail& trail = trails[matrix.tile(pair, tile_y, tile_x)];
  for (int word = 0; word * STEPS_PER_WORD < width + LANES - 1; ++word) {
    unsigned moves = 0;
#pragma unroll
    for (int step = 0; step < STEPS_PER_WORD; ++step) {
      int x = word * STEPS_PER_WORD + step - lane, upper = __shfl_up_sync(~0u, scores[OWN_ROWS - 1], 1);
      if (x < 0 || x >= width) continue;
      if (lane == 0) upper = above[x];
      char4 four = profile[letters[x]][lane];
      int gains[OWN_ROWS] = {four.x, four.y, four.z, four.w}, diagonal = corner;
      corner = upper;
#pragma unroll
      for (int r = 0; r < OWN_ROWS; ++r) {
        int matched = diagonal + gains[r], gapped = max(upper, scores[r]) - gap;
        moves |= (matched >= gapped ? DIAGONAL : upper >= scores[r] ? DOWN : RIGHT) << 2 * (step * OWN_ROWS + r);
        diagonal = scores[r];
        upper = scores[r] = max(matched, gapped);
      }
      if (lane == LANES - 1) below[x] = upper;
    }
    trail.words[word][lane] = moves;
  }
  __syncwarp();
  for (int x = lane; x < width; x += LANES) bottom[x] = below[x];
  for (int r = 0; r < OWN_ROWS; ++r) edge.scores[lane * OWN_ROWS + r] = scores[r];
  if (lane == 0) edge.corner = corner;
}

// A warp follows one pair's moves back from the last cell, and brings each tile on the way into shared memory.
extern "C" __global__ void __launch_bounds__(LANES)
    nw_trace(const Edge* edges, const Trail* __restrict__ trails, unsigned char* paths, int* scores, Matrix matrix) {
  __shared__ Trail trail;
  size_t pair = blockIdx.x;
  int lane = threadIdx.x, y = matrix.rows - 1, x = matrix.columns - 1, length = 0;
  unsigned char* path = paths + pair * (matrix.rows + matrix.columns);
  if (lane == 0) scores[pair] = edges[pair * matrix.tiles_down() + y / TILE].scores[y % TILE];
  while (y >= 0 && x >= 0) {
    int top = y / TILE * TILE, left = x / TILE * TILE;
    const Trail& stored = trails[matrix.tile(pair, y / TILE, x / TILE)];
    __syncwarp();
#pragma unroll
    for (int word = 0; word < WORDS; ++word) trail.words[word][lane] = stored.words[word][lane];
    __syncwarp();
    for (; y >= top && x >= left; ++length) {
      unsigned row = y - top, owner = row / OWN_ROWS, step = x - left + owner;
      unsigned place = step % STEPS_PER_WORD * OWN_ROWS + row % OWN_ROWS;
      unsigned move = trail.words[step / STEPS_PER_WORD][owner] >> 2 * place & 3;
      if (lane == 0) path[length] = move;
      y -= move != RIGHT;
      x -= move != DOWN;
    }
  }
  for (int i = lane; length + i < matrix.rows + matrix.columns; i += LANES)
    path[length + i] = i <= y ? DOWN : i <= x ? RIGHT : END;
}
