// cuBLAS at all three levels, and its matrix product in each precision.
#include <cublas_v2.h>
#include <cuda_fp16.h>

#include <random>
#include <vector>

constexpr int SIDE = 2048, COUNT = SIDE * SIDE;

template <class T>
T* matrix() {
    static std::mt19937 random;
    std::vector<T> drawn(COUNT);
    for (T& x : drawn) x = std::uniform_real_distribution<float>(-1, 1)(random);
    T* data;
    cudaMalloc(&data, COUNT * sizeof(T));
    cudaMemcpy(data, drawn.data(), COUNT * sizeof(T), cudaMemcpyDefault);
    return data;
}

int main() {
    cublasHandle_t blas;
    cublasCreate(&blas);
    auto N = CUBLAS_OP_N, T = CUBLAS_OP_T;
    float *a = matrix<float>(), *b = matrix<float>(), *c = matrix<float>(), one = 1, zero = 0, result;
    double *x = matrix<double>(), *y = matrix<double>(), *z = matrix<double>(), wide_one = 1, wide_zero = 0;
    half *p = matrix<half>(), *q = matrix<half>(), *r = matrix<half>();
    int place;

    cublasSaxpy(blas, COUNT, &one, a, 1, c, 1);
    cublasSdot(blas, COUNT, a, 1, b, 1, &result);
    cublasSnrm2(blas, COUNT, a, 1, &result);
    cublasIsamax(blas, COUNT, a, 1, &place);
    cublasSgemv(blas, N, SIDE, SIDE, &one, a, SIDE, b, 1, &zero, c, 1);
    cublasSgemv(blas, T, SIDE, SIDE, &one, a, SIDE, b, 1, &zero, c, 1);
    cublasSger(blas, SIDE, SIDE, &one, a, 1, b, 1, c, SIDE);
    cublasSgeam(blas, T, N, SIDE, SIDE, &one, a, SIDE, &one, b, SIDE, c, SIDE);
    cublasSgemm(blas, N, N, SIDE, SIDE, SIDE, &one, a, SIDE, b, SIDE, &zero, c, SIDE);
    cublasSgemmStridedBatched(blas, N, T, 64, 64, 64, &one, a, 64, 4096, b, 64, 4096, &zero, c, 64, 4096, 1024);
    cublasSsyrk(blas, CUBLAS_FILL_MODE_LOWER, N, SIDE, 512, &one, a, SIDE, &zero, c, SIDE);
    cublasDgemm(blas, N, N, SIDE, SIDE, SIDE, &wide_one, x, SIDE, y, SIDE, &wide_zero, z, SIDE);
    cublasGemmEx(blas, N, N, SIDE, SIDE, SIDE, &one, a, CUDA_R_32F, SIDE, b, CUDA_R_32F, SIDE, &zero, c, CUDA_R_32F, SIDE,
                 CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_GEMM_DEFAULT);
    for (int rows : {SIDE, 16})
        cublasGemmEx(blas, T, N, SIDE, rows, SIDE, &one, p, CUDA_R_16F, SIDE, q, CUDA_R_16F, SIDE, &zero, r, CUDA_R_16F,
                     SIDE, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    return cudaDeviceSynchronize();
}
