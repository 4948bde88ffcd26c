#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {
    int i = INDEX;
    if (i < n) y[i] = a * x[i] + y[i];
}

extern "C" __global__ void strided(float* to, long long stride) { to[INDEX * stride] = 1; }

__global__ void halo(const double* from, double* to, int* unused, int n) {
    int i = INDEX;
    if (i < n) to[i] = from[i - 3] + from[i + 2];
}

__global__ void gemm(const float* a, const float* b, float* c, int m, int n, int k) {
    int column = INDEX, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= m || column >= n) return;
    float sum = 0;
    for (int i = 0; i < k; ++i) sum += a[row * k + i] * b[i * n + column];
    c[row * n + column] = sum;
}

struct View { const float4* data; int count; };
struct Pair { short* halves[2]; };
__global__ void nested(View view, Pair pair, void* raw) {
    int i = INDEX;
    if (i >= view.count) return;
    pair.halves[0][i] = view.data[i].w;
    pair.halves[1][2 * i] = static_cast<short*>(raw)[i];
}

__global__ void gather(const int* index, const float* from, float* to) { to[INDEX] = from[index[INDEX]]; }

__global__ void hashed(float* table, unsigned size) { table[INDEX * 2654435761u % size] = 1; }

__global__ void outlier(float* to, int odd_one) { to[blockIdx.x == odd_one ? 1 << 28 : INDEX] = 1; }

__global__ void indirect(float** rows) { rows[blockIdx.x][threadIdx.x] = 1; }
