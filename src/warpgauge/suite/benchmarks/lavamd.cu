// Each particle's potential and force, from the particles of its own box and of the 26 around it.
// A pair's energy is the product of their charges and exp(-decay * distance squared).

constexpr int BLOCK = 128;

struct __align__(16) Particle {
  double x, y, z, charge;
};

struct __align__(16) Effect {
  double x, y, z, potential;
};

extern "C" __global__ void __launch_bounds__(BLOCK)
    lavamd_forces(const Particle* __restrict__ particles, Effect* effects, int side, int per_box, double decay) {
  __shared__ Particle tile[BLOCK];
  int box = blockIdx.x, index = blockIdx.y * BLOCK + threadIdx.x;
  int3 home = {box / side / side, box / side % side, box % side};
  Particle own = particles[box * per_box + min(index, per_box - 1)];
  Effect sum = {};
  for (int around = 0; around < 27; ++around) {
    int x = home.x + around / 9 - 1, y = home.y + around / 3 % 3 - 1, z = home.z + around % 3 - 1;
    if (min(x, min(y, z)) < 0 || max(x, max(y, z)) >= side) continue;
    const Particle* others = particles + ((x * side + y) * side + z) * per_box;
    for (int first = 0; first < per_box; first += BLOCK) {
      int count = min(BLOCK, per_box - first);
      __syncthreads();
      if (threadIdx.x < count) tile[threadIdx.x] = others[first + threadIdx.x];
      __syncthreads();
      if (index >= per_box) continue;
#pragma unroll 4
      for (int j = 0; j < count; ++j) {
        double dx = own.x - tile[j].x, dy = own.y - tile[j].y, dz = own.z - tile[j].z;
        double potential = tile[j].charge * exp(-decay * (dx * dx + dy * dy + dz * dz));
        sum.x += potential * dx;
        sum.y += potential * dy;
        sum.z += potential * dz;
        sum.potential += potential;
      }
    }
  }
  // The loop has paired the particle with itself, which adds its charge to the potential and nothing to the force.
  double scale = 2 * decay * own.charge;
  if (index < per_box)
    effects[box * per_box + index] = {scale * sum.x, scale * sum.y, scale * sum.z, sum.potential - own.charge};
}
