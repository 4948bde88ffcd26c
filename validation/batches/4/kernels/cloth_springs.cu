// Each spring of a cloth mesh adds its force to both of its ends.
extern "C" __global__ void cloth_springs(int springs, float stiffness, const int2* __restrict__ ends,
                                         const float* __restrict__ rest, const float3* __restrict__ position,
                                         float3* force) {
  int s = blockIdx.x * blockDim.x + threadIdx.x;
  if (s >= springs) return;
  int2 e = ends[s];
  float3 a = position[e.x], b = position[e.y], d = {b.x - a.x, b.y - a.y, b.z - a.z};
  float pull = stiffness * (1 - rest[s] * rsqrtf(d.x * d.x + d.y * d.y + d.z * d.z + 1e-12f));
  atomicAdd(&force[e.x].x, pull * d.x), atomicAdd(&force[e.y].x, -pull * d.x);
  atomicAdd(&force[e.x].y, pull * d.y), atomicAdd(&force[e.y].y, -pull * d.y);
  atomicAdd(&force[e.x].z, pull * d.z), atomicAdd(&force[e.y].z, -pull * d.z);
}
