// A weather model's saturation adjustment: supersaturated cells take Newton steps to equilibrium.
__device__ float saturated(float kelvin, float pascal) {
  float vapour = 610.78f * expf(17.27f * (kelvin - 273.15f) / (kelvin - 35.86f));
  return 0.622f * vapour / (pascal - 0.378f * vapour);
}

extern "C" __global__ void saturation(int n, const float* pressure, const float* temperature, const float* water,
                                      float* adjusted, float* cloud) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float p = pressure[i], dry = temperature[i], total = water[i], t = dry, q = saturated(t, p);
  if (total > q)
    for (int step = 0; step < 10; step++) {
      float change = (dry - t + 2490 * (total - q)) / (1 + 2490 * q * 4098 / ((t - 35.86f) * (t - 35.86f)));
      q = saturated(t += change, p);
      if (fabsf(change) < 1e-3f) break;
    }
  adjusted[i] = t;
  cloud[i] = fmaxf(total - q, 0);
}
