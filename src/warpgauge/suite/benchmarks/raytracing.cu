// A path tracer of spheres under a sky. A thread takes a pixel, and tests each ray against every sphere.

enum Kind { DIFFUSE, METAL, GLASS };
constexpr float GLASS_INDEX = 1.5f;

struct Material {
  float3 colour;
  float roughness;
  int kind;
};

struct Camera {
  float3 eye, corner, right, down;  // the direction to the image's corner, and a pixel's sides
};

__device__ float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ float3 operator*(float3 a, float3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
__device__ float3 operator*(float s, float3 a) { return {s * a.x, s * a.y, s * a.z}; }
__device__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ float3 unit(float3 a) { return rsqrtf(dot(a, a)) * a; }
__device__ float3 centre(float4 sphere) { return {sphere.x, sphere.y, sphere.z}; }

// MurmurHash3's finaliser.
__device__ unsigned mixed(unsigned x) {
  x = (x ^ x >> 16) * 0x85EBCA6B;
  x = (x ^ x >> 13) * 0xC2B2AE35;
  return x ^ x >> 16;
}

// A path's numbers depend on nothing but its key, so the CPU can follow any one of them.
__device__ float uniform(unsigned key, unsigned draw) { return (mixed(key + draw * 0x9E3779B9) >> 8) * 0x1p-24f; }

struct Ray {
  float3 origin, direction;
  int leaves;  // the sphere that it starts on, or -1
};

struct Hit {
  int sphere;
  float distance;
};

// A sphere's w is its radius squared. No spheres overlap, so a ray is inside one only if it started there.
__device__ Hit nearest(Ray ray, const float4* __restrict__ spheres, int count) {
  if (ray.leaves >= 0) {
    float middle = dot(centre(spheres[ray.leaves]) - ray.origin, ray.direction);
    if (middle > 0) return {ray.leaves, 2 * middle};
  }
  Hit hit = {-1, INFINITY};
#pragma unroll 8
  for (int i = 0; i < count; ++i) {
    float4 sphere = spheres[i];
    float3 to_centre = centre(sphere) - ray.origin;
    float middle = dot(to_centre, ray.direction);
    float3 miss = to_centre - middle * ray.direction;  // this loses fewer digits than the quadratic's discriminant
    float half_chord_squared = sphere.w - dot(miss, miss);
    if (half_chord_squared > 0 && middle > 0) {
      float distance = middle - sqrtf(half_chord_squared);
      if (distance < hit.distance) hit = {i, distance};
    }
  }
  return hit;
}

// Reflects or refracts, with Schlick's approximation of the odds.
__device__ float3 through_glass(float3 direction, float3 normal, float chance) {
  float cosine = -dot(direction, normal), ratio = 1 / GLASS_INDEX;
  if (cosine < 0) normal = -1 * normal, cosine = -cosine, ratio = GLASS_INDEX;
  float onward_squared = 1 - ratio * ratio * (1 - cosine * cosine), onward = sqrtf(fmaxf(onward_squared, 0));
  float head_on = (GLASS_INDEX - 1) * (GLASS_INDEX - 1) / ((GLASS_INDEX + 1) * (GLASS_INDEX + 1));
  float slant = 1 - (ratio < 1 ? cosine : onward);  // in the air
  if (chance < head_on + (1 - head_on) * slant * slant * slant * slant * slant) return direction + 2 * cosine * normal;
  return ratio * direction + (ratio * cosine - onward) * normal;
}

__device__ float3 scattered(float3 direction, float3 normal, Material material, float u, float v) {
  if (material.kind == GLASS) return through_glass(direction, normal, u);
  float z = 2 * u - 1, radius = sqrtf(1 - z * z), sine, cosine;
  sincospif(2 * v, &sine, &cosine);
  float3 anywhere = {radius * cosine, radius * sine, z};
  if (material.kind == DIFFUSE) return normal + anywhere;
  return direction - 2 * dot(direction, normal) * normal + material.roughness * anywhere;
}

__device__ float3 sky(float3 direction) {
  return float3{0.7f, 0.8f, 0.95f} + direction.y * float3{-0.3f, -0.2f, 0.05f};
}

extern "C" __global__ void raytracing_render(const float4* __restrict__ spheres, const Material* __restrict__ materials,
                                             float3* image, Camera camera, unsigned seed, int width, int height,
                                             int samples, int count, int bounces) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  unsigned pixel_key = mixed(seed + y * width + x), key;
  float3 light = {}, tint;
  Ray ray;
  // One loop serves all paths, so that a lane whose path has ended starts another and does not wait for the warp.
  for (int sample = 0, bounce = 0; sample < samples;) {
    if (bounce == 0) {
      key = mixed(pixel_key + sample);
      float3 aim = camera.corner + (x + uniform(key, 0)) * camera.right + (y + uniform(key, 1)) * camera.down;
      ray = {camera.eye, unit(aim), -1};
      tint = {1, 1, 1};
    }
    Hit hit = nearest(ray, spheres, count);
    bool goes_on = hit.sphere >= 0 && bounce++ < bounces;
    if (hit.sphere < 0) light = light + tint * sky(ray.direction);
    if (goes_on) {
      Material material = materials[hit.sphere];
      float3 point = ray.origin + hit.distance * ray.direction, normal = unit(point - centre(spheres[hit.sphere]));
      float u = uniform(key, 2 * bounce), v = uniform(key, 2 * bounce + 1);
      float3 onward = scattered(ray.direction, normal, material, u, v);
      goes_on = material.kind == GLASS || dot(onward, normal) > 0;
      ray = {point, unit(onward), hit.sphere};
      tint = tint * material.colour;
    }
    if (!goes_on) ++sample, bounce = 0;
  }
  image[y * width + x] = 1.f / samples * light;
}
