// The Poisson operator on spectral elements of 8 x 8 x 8 nodes: a block an element, a thread a column.
constexpr int P = 8;

extern "C" __global__ void spectral_element(const double* __restrict__ u, const double* __restrict__ metric,
                                            const double* __restrict__ derivative, double* __restrict__ w) {
  __shared__ double d[P][P], slice[P][P], flux_r[P][P], flux_s[P][P];
  int i = threadIdx.x, j = threadIdx.y, node = j * P + i;
  size_t element = (size_t)blockIdx.x * P * P * P;
  double column[P], result[P] = {};
  d[j][i] = derivative[node];
  for (int k = 0; k < P; k++) column[k] = u[element + k * P * P + node];
#pragma unroll
  for (int k = 0; k < P; k++) {
    double g[6], r = 0, s = 0, t = 0;
    for (int m = 0; m < 6; m++) g[m] = metric[6 * element + (m * P + k) * P * P + node];
    slice[j][i] = column[k];
    __syncthreads();
    for (int m = 0; m < P; m++) r += d[i][m] * slice[j][m], s += d[j][m] * slice[m][i], t += d[k][m] * column[m];
    flux_r[j][i] = g[0] * r + g[1] * s + g[2] * t;
    flux_s[j][i] = g[1] * r + g[3] * s + g[4] * t;
    double flux_t = g[2] * r + g[4] * s + g[5] * t;
    __syncthreads();
    for (int m = 0; m < P; m++) {
      result[k] += d[m][i] * flux_r[j][m] + d[m][j] * flux_s[m][i];
      result[m] += d[k][m] * flux_t;
    }
  }
  for (int k = 0; k < P; k++) w[element + k * P * P + node] = result[k];
}
