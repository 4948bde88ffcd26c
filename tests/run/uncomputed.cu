// Programs that ask for values which `warpgauge run` may not have, chosen by the first argument.
#include <mma.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

constexpr int BLOCKS = 512, THREADS = 256, N = BLOCKS * THREADS;

extern "C" {
int cublasCreate_v2(void**);
int cublasSetStream_v2(void*, cudaStream_t);
int cublasDestroy_v2(void*);
const char* cublasGetStatusString(int);
int cublasCscal_v2(void*, int, const float*, float*, int);
int cublasCdotu_v2(void*, int, const float*, int, const float*, int, float*);
int cublasCgemmBatched(void*, int, int, int, int, int, const float*, float**, int, float**, int, const float*, float**,
                       int, int);
}

__device__ int own_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__global__ void ones(float* x) { x[own_index()] = 1; }
__global__ void twos(float* x) { x[own_index()] = 2; }
__global__ void set(int* x, int value) { x[own_index()] = value; }
__global__ void raise_flag(const float* x, int* flag) { if (x[own_index()] > 0) *flag = 1; }
__global__ void expect_zero(const int* x) { assert(x[own_index()] == 0); }
__global__ void scatter(const int* offsets, float* x) { x[offsets[own_index()]] = 1; }

// The product of single bits is not computed. It is not stored either, but decides what is.
__global__ void count_of_bits(int* out) {
    int low = 0, high = 0;
    asm volatile("mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.and.popc {%0,%1}, {%2}, {%2}, {%0,%1};"
                 : "+r"(low), "+r"(high) : "r"(threadIdx.x));
    if (low > 3) atomicAdd(out, 1);
}

__global__ void greet(float* x, int number) {
    x[own_index()] = 1;
    if (own_index() % (N / 2) == 0) printf("%d from block %d\n", number, blockIdx.x);
}

__global__ void sign_of_product(int* out) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(a, 1), fill_fragment(b, -1), fill_fragment(c, 0);
    mma_sync(c, a, b, c);
    for (int i = 0; i < -c.x[0]; i++) atomicAdd(out, 1);
}

__global__ void pause_then_set(int* x) {
    for (long long start = clock64(); clock64() - start < 1000;) {}
    *x = 6;
}

template <class T> T* allocate(size_t count) {
    T* x;
    cudaMalloc(&x, count * sizeof(T));
    cudaMemset(x, 0, count * sizeof(T));
    return x;
}

template <class T> std::vector<T> read(const T* x, size_t count = 1) {
    std::vector<T> values(count);
    if (cudaError_t error = cudaMemcpy(values.data(), x, count * sizeof(T), cudaMemcpyDeviceToHost))
        puts(cudaGetErrorName(error));
    return values;
}

int main(int argc, char** argv) {
    std::string name = argv[1];
    float *x = allocate<float>(N), *y = allocate<float>(N), scale = 2;
    int* numbers = allocate<int>(N);
    void* blas;
    if (name == "compares") {
        ones<<<BLOCKS, THREADS>>>(x);
        twos<<<BLOCKS, THREADS>>>(y);
        auto first = read(x, N), second = read(y, N);
        int equal = 0, plausible = 0;
        for (int i = 0; i < N; i++) equal += first[i] == second[i], plausible += first[i] > 0 && first[i] <= 2;
        printf("%d equal, %d plausible, %s\n", equal, plausible, read(x + 9)[0] == first[9] ? "steady" : "unsteady");
    } else if (name == "compares_managed") {
        cudaMallocManaged(&x, N * sizeof *x);
        ones<<<BLOCKS, THREADS>>>(x);
        cudaDeviceSynchronize();
        float first = x[5];
        twos<<<BLOCKS, THREADS>>>(x);
        cudaDeviceSynchronize();
        puts(first == x[5] ? "equal" : "unequal");
    } else if (name == "saves") {
        twos<<<BLOCKS, THREADS>>>(x);
        float value = read(x)[0];
        fprintf(fopen(argv[2], "w"), "%g", value);
    } else if (name == "until_flag_falls") {
        int rounds = 0;
        do cudaMemset(numbers, 0, 4), raise_flag<<<BLOCKS, THREADS>>>(x, numbers), rounds++;
        while (read(numbers)[0]);
        printf("%d\n", rounds);
    } else if (name == "overwrites") {
        for (int i = 0; i < 200; i++) set<<<1, 32>>>(numbers, i);
        printf("%d\n", read(numbers)[0]);
    } else if (name == "overwrites_less") {
        set<<<1, 32>>>(numbers, 1);
        set<<<1, 16>>>(numbers, 2);
        printf("%d %d\n", read(numbers)[0], read(numbers + 20)[0]);
    } else if (name == "asserts") {  // in a block that a sample would miss
        set<<<1, 1>>>(numbers + 301 * THREADS, atoi(argv[2]));
        expect_zero<<<BLOCKS, THREADS>>>(numbers);
        puts(cudaGetErrorName(cudaDeviceSynchronize()));
    } else if (name == "strays") {
        set<<<1, 1>>>(numbers + 301 * THREADS, 1 << 30);
        scatter<<<BLOCKS, THREADS>>>(numbers, x);
        read(x);
    } else if (name == "steered_by_product") {
        sign_of_product<<<1, 32>>>(numbers);
        printf("%d\n", read(numbers)[0]);
    } else if (name == "steered_by_bits") {
        count_of_bits<<<1, 32>>>(numbers);
        printf("%d\n", read(numbers)[0]);
    } else if (name == "greets") {
        for (int number : {1, 1, 2}) greet<<<BLOCKS, THREADS>>>(x, number);
        puts("queued");
        cudaDeviceSynchronize();
        puts("done");
    } else if (name == "pauses") {
        pause_then_set<<<1, 1>>>(numbers);
        printf("%d\n", read(numbers)[0]);
    } else if (name == "prepares") {
        cublasCreate_v2(&blas), cublasSetStream_v2(blas, nullptr), cublasGetStatusString(0);
        twos<<<1, 32>>>(x);
        printf("%g\n", read(x)[0]);
        cublasDestroy_v2(blas);
    } else if (name == "scales") {
        cublasCscal_v2(blas, N, &scale, x, 1);
        twos<<<1, 32>>>(x);
        puts("goes on");
        if (argc > 2) printf("%g\n", read(x + 40)[0]);
    } else if (name == "batch") {
        float** table = allocate<float*>(1);
        cudaMemcpy(table, &x, sizeof x, cudaMemcpyHostToDevice);
        x = y;  // so that no register still holds it
        cublasCgemmBatched(blas, 0, 0, 4, 4, 4, &scale, table, 4, table, 4, &scale, table, 4, 1);
        printf("%g\n", read(read(table)[0])[0]);
    } else if (name == "dot") {
        cublasCdotu_v2(blas, N, x, 1, y, 1, &scale);
        printf("%g\n", scale);
    } else if (name == "fills_the_card") {
        size_t free, total;
        cudaMemGetInfo(&free, &total);
        printf("%zu %s", (total + (1 << 29)) >> 30, cudaGetErrorName(cudaMalloc(&x, 20ul << 30)));
        printf(" %s\n", cudaGetErrorName(cudaMalloc(&y, 20ul << 30)));
    }
}
