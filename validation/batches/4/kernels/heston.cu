// Prices an Asian call under Heston's model: one path a thread, full-truncation Euler steps.
__device__ float uniform(unsigned long long& state) {
  state = state * 6364136223846793005ull + 1442695040888963407ull;
  unsigned bits = ((state >> 18) ^ state) >> 27;
  return (__funnelshift_r(bits, bits, state >> 59) >> 8) * 0x1p-24f + 0x1p-25f;
}

extern "C" __global__ void heston(int paths, int steps, float dt, float rho, float* payoff) {
  int p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= paths) return;
  unsigned long long state = 0x9e3779b97f4a7c15ull * (p + 1);
  float spot = 100, variance = 0.04f, mean = 0, other = sqrtf(1 - rho * rho);
  for (int s = 0; s < steps; s++) {
    float radius = sqrtf(-2 * logf(uniform(state))), z1, z2;
    sincospif(2 * uniform(state), &z1, &z2);
    float v = fmaxf(variance, 0), shock = radius * sqrtf(v * dt);
    spot *= expf((0.03f - 0.5f * v) * dt + shock * z1);
    variance += 2 * (0.04f - v) * dt + 0.2f * shock * (rho * z1 + other * z2);
    mean += spot;
  }
  payoff[p] = fmaxf(mean / steps - 100, 0);
}
