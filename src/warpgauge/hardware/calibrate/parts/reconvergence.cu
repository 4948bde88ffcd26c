// What it costs a lone warp to change its course. The lane that `skipper` names takes a branch on each trip, if there
// is such a lane.

__device__ __forceinline__ void work(float& x, int steps) {
#pragma unroll
    for (int step = 0; step < steps; ++step) asm volatile("fma.rn.f32 %0, %0, %0, 0f3E000000;" : "+f"(x));
}

// A branch that lanes could part at, so that the compiler puts BSSY before it and BSYNC after it.
extern "C" __global__ void meet(float* out, unsigned skipper, unsigned trips) {
    float x = threadIdx.x, y = x + 1;
#pragma unroll 1
    for (unsigned trip = 0; trip < trips; ++trip) {
        if ((threadIdx.x + trip) % 32 != skipper) work(x, 16);
        work(y, 1);
    }
    out[threadIdx.x] = x + y;
}

__device__ __noinline__ float callee(float x) {
    work(x, 1);
    return x;
}

extern "C" __global__ void call(float* out, unsigned skipper, unsigned trips) {
    float x = threadIdx.x;
#pragma unroll 1
    for (unsigned trip = 0; trip < trips; ++trip) x = callee(x);
    out[threadIdx.x] = x;
}
