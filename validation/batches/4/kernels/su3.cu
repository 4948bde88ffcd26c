// Lattice QCD's link product: a complex 3 x 3 matrix times another at every site, stored by site or by element.
extern "C" __global__ void su3(int sites, int site_stride, int element_stride, const double2* __restrict__ a,
                               const double2* __restrict__ b, double2* __restrict__ c) {
  int site = blockIdx.x * blockDim.x + threadIdx.x;
  if (site >= sites) return;
  int at = site * site_stride;
  double2 u[9], v[9];
  for (int e = 0; e < 9; e++) u[e] = a[at + e * element_stride], v[e] = b[at + e * element_stride];
  for (int e = 0; e < 9; e++) {
    double2 sum = {};
    for (int k = 0; k < 3; k++) {
      double2 p = u[e / 3 * 3 + k], q = v[k * 3 + e % 3];
      sum.x += p.x * q.x - p.y * q.y;
      sum.y += p.x * q.y + p.y * q.x;
    }
    c[at + e * element_stride] = sum;
  }
}
