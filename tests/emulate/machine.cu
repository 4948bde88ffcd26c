// Kernels whose accesses and branches are simple enough to work out by hand.

extern "C" __global__ void strided(int *out, int stride) { out[threadIdx.x * stride] = 1; }

extern "C" __global__ void banked(int *out, int stride) {
    extern __shared__ int words[];
    out[threadIdx.x] = words[threadIdx.x * stride];
}

extern "C" __global__ void uneven(int *out) {
#pragma unroll 1
    for (int i = 0; i <= threadIdx.x % 4; i++) out[32 * i + threadIdx.x] = 1;
    out[128 + threadIdx.x] = 2;
}

extern "C" __global__ void indirect(int *out, const int *indices, const int *values) {
    out[indices[threadIdx.x]] = values[threadIdx.x];
}

extern "C" __global__ void fill(int *out, int rows) {
#pragma unroll 1
    for (int i = 0; i < rows; i++) out[32 * i + threadIdx.x] = i;
}

template <class In, class Out> __device__ void widen(const In *in, Out *out, int lanes) {
    if (threadIdx.x < lanes) out[threadIdx.x] = in[threadIdx.x * 3 / 2];
}
extern "C" __global__ void widen_1(const signed char *in, int *out, int lanes) { widen(in, out, lanes); }
extern "C" __global__ void widen_2(const short *in, int *out, int lanes) { widen(in, out, lanes); }
extern "C" __global__ void widen_16(const int4 *in, int4 *out, int lanes) { widen(in, out, lanes); }
