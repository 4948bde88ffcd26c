// Bilinear demosaicing of a 12-bit RGGB frame to 8-bit RGBA, one pixel a thread.
extern "C" __global__ void demosaic(int width, int height, const unsigned short* __restrict__ raw, uchar4* rgba) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
  const unsigned short* p = raw + y * width + x;
  int across = p[-1] + p[1], down = p[-width] + p[width], r, g, b;
  if ((x ^ y) & 1) {
    g = *p;
    r = (y & 1 ? down : across) / 2;
    b = (y & 1 ? across : down) / 2;
  } else {
    int corners = (p[-width - 1] + p[-width + 1] + p[width - 1] + p[width + 1]) / 4;
    g = (across + down) / 4;
    r = y & 1 ? corners : *p;
    b = y & 1 ? *p : corners;
  }
  rgba[y * width + x] = make_uchar4(r >> 4, g >> 4, b >> 4, 255);
}
