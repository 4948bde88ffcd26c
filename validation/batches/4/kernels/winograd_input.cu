// The input transform of Winograd's F(2 x 2, 3 x 3): each overlapping 4 x 4 tile goes to 16 planes.
extern "C" __global__ void winograd_input(int tiles, int side, const float* __restrict__ in, float* __restrict__ out) {
  int tile = blockIdx.x * blockDim.x + threadIdx.x, across = side / 2;
  if (tile >= tiles) return;
  int left = tile % across * 2 - 1, top = tile / across % across * 2 - 1;
  in += tile / (across * across) * side * side;
  float t[4][4];
  for (int j = 0; j < 4; j++) {
    float d[4];
    for (int i = 0; i < 4; i++) {
      int x = left + j, y = top + i;
      d[i] = x >= 0 && x < side && y >= 0 && y < side ? in[y * side + x] : 0;
    }
    t[0][j] = d[0] - d[2], t[1][j] = d[1] + d[2], t[2][j] = d[2] - d[1], t[3][j] = d[1] - d[3];
  }
  for (int i = 0; i < 4; i++) {
    float v[4] = {t[i][0] - t[i][2], t[i][1] + t[i][2], t[i][2] - t[i][1], t[i][1] - t[i][3]};
    for (int j = 0; j < 4; j++) out[(i * 4 + j) * tiles + tile] = v[j];
  }
}
