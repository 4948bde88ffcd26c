// The Euler equations by cell-centred finite volumes on tetrahedra, with Rusanov's flux and local time steps.
// Every array has the cell as its last axis.

constexpr int FACES = 4, VARIABLES = 5;  // density, momentum and energy
constexpr int WALL = -1, FAR_FIELD = -2;
constexpr float GAMMA = 1.4f;

struct State {
  float u[VARIABLES];
};

struct Gas {
  State conserved;
  float3 velocity;
  float pressure, sound;

  __device__ Gas(State state) : conserved(state) {
    const float* u = state.u;
    float volume = 1 / u[0];
    velocity = {u[1] * volume, u[2] * volume, u[3] * volume};
    pressure = (GAMMA - 1) * (u[4] - 0.5f * along({u[1], u[2], u[3]}));
    sound = sqrtf(GAMMA * pressure * volume);
  }

  __device__ float along(float3 n) const { return velocity.x * n.x + velocity.y * n.y + velocity.z * n.z; }

  __device__ State flux(float3 n) const {
    const float* u = conserved.u;
    float v = along(n), p = pressure;
    return {u[0] * v, u[1] * v + p * n.x, u[2] * v + p * n.y, u[3] * v + p * n.z, (u[4] + p) * v};
  }
};

__device__ State state_of(const float* __restrict__ states, int cell, int cells) {
  State state;
  for (int k = 0; k < VARIABLES; ++k) state.u[k] = states[k * cells + cell];
  return state;
}

// A stage of Shu and Osher's Runge-Kutta method: next = kept * start + (1 - kept) * (current + dt * slope).
// The first, which keeps nothing, chooses dt over the cell's volume. A normal is as long as its face is large.
extern "C" __global__ void cfd_stage(const int* __restrict__ neighbours, const float* __restrict__ normals,
                                     const float* __restrict__ start, const float* __restrict__ current,
                                     float* __restrict__ next, float* __restrict__ time_steps, State free_stream,
                                     float courant, float kept, int cells) {
  int cell = blockIdx.x * blockDim.x + threadIdx.x;
  if (cell >= cells) return;
  Gas own(state_of(current, cell, cells));
  float outflow[VARIABLES] = {}, waves = 0;
#pragma unroll
  for (int face = 0; face < FACES; ++face) {
    int neighbour = neighbours[face * cells + cell];
    const float* normal = normals + 3 * face * cells + cell;
    float3 n = {normal[0], normal[cells], normal[2 * cells]};
    float area = sqrtf(n.x * n.x + n.y * n.y + n.z * n.z);
    float wave = fabsf(own.along(n)) + own.sound * area;
    waves += wave;
    if (neighbour == WALL) {
      outflow[1] += own.pressure * n.x;
      outflow[2] += own.pressure * n.y;
      outflow[3] += own.pressure * n.z;
      continue;
    }
    Gas other(neighbour == FAR_FIELD ? free_stream : state_of(current, neighbour, cells));
    wave = fmaxf(wave, fabsf(other.along(n)) + other.sound * area);
    State inner = own.flux(n), outer = other.flux(n);
    for (int k = 0; k < VARIABLES; ++k)
      outflow[k] += 0.5f * (inner.u[k] + outer.u[k] - wave * (other.conserved.u[k] - own.conserved.u[k]));
  }
  if (kept == 0) time_steps[cell] = courant / waves;
  float time_step = time_steps[cell];
  for (int k = 0; k < VARIABLES; ++k) {
    float advanced = own.conserved.u[k] - time_step * outflow[k];
    next[k * cells + cell] = kept == 0 ? advanced : advanced + kept * (start[k * cells + cell] - advanced);
  }
}
