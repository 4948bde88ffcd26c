// Present value and duration of each bond in a book, off a linearly interpolated zero curve of quarterly knots.
extern "C" __global__ void bond_risk(int n, const int* coupons, const double* rate, const double* accrued,
                                     const double* curve, double* value, double* duration) {
  int b = blockIdx.x * blockDim.x + threadIdx.x;
  if (b >= n) return;
  double pv = 0, weighted = 0;
  for (int c = 1; c <= coupons[b]; c++) {
    double t = 0.5 * (c - accrued[b]);
    int knot = (int)(4 * t);
    double zero = curve[knot] + (4 * t - knot) * (curve[knot + 1] - curve[knot]);
    double flow = (50 * rate[b] + (c == coupons[b] ? 100 : 0)) * exp(-zero * t);
    pv += flow;
    weighted += t * flow;
  }
  value[b] = pv;
  duration[b] = weighted / pv;
}
