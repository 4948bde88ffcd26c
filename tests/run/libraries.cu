// Calls cuBLAS and cuRAND, and checks their results. The prototypes are here, so that their headers need no install.
#include <math.h>
#include <stdio.h>

#include <vector>

extern "C" {
int cublasCreate_v2(void**);
int cublasSetPointerMode_v2(void*, int);
int cublasSetVector(int, int, const void*, int, void*, int);
int cublasGetMatrix(int, int, int, const void*, int, void*, int);
int cublasSgemm_v2(void*, int, int, int, int, int, const float*, const float*, int, const float*, int, const float*,
                   float*, int);
int cublasSgemmBatched(void*, int, int, int, int, int, const float*, float**, int, float**, int, const float*, float**,
                       int, int);
int cublasSgeam(void*, int, int, int, int, const float*, const float*, int, const float*, const float*, int, float*, int);
int cublasSger_v2(void*, int, int, const float*, const float*, int, const float*, int, float*, int);
int cublasSaxpy_v2(void*, int, const float*, const float*, int, float*, int);
int cublasSscal_v2(void*, int, const float*, float*, int);
int cublasScopy_v2(void*, int, const float*, int, float*, int);
int cublasSswap_v2(void*, int, float*, int, float*, int);
int cublasSdot_v2(void*, int, const float*, int, const float*, int, float*);
int cublasSasum_v2(void*, int, const float*, int, float*);
int cublasSnrm2_v2(void*, int, const float*, int, float*);
int cublasIsamax_v2(void*, int, const float*, int, int*);
int curandCreateGenerator(void**, int);
int curandSetPseudoRandomGeneratorSeed(void*, unsigned long long);
int curandGenerateNormal(void*, float*, size_t, float, float);
int curandGenerateUniform(void*, float*, size_t);
}

#define CHECK(condition) \
    if (!(condition)) return printf("line %d: %s\n", __LINE__, #condition), 1

using Floats = std::vector<float>;

template <class T>
T* on_device(const std::vector<T>& values) {
    T* data;
    cudaMalloc(&data, values.size() * sizeof(T));
    cublasSetVector(values.size(), sizeof(T), values.data(), 1, data, 1);
    return data;
}

bool holds(const float* data, Floats wanted) {
    Floats found(wanted.size());
    cublasGetMatrix(found.size(), 1, sizeof(float), data, found.size(), found.data(), found.size());
    return found == wanted;
}

int main(int argc, char**) {
    void *blas, *generator;
    const float zero = 0, one = 1, two = 2;
    float *a = on_device<float>({1, 2, 3, 4}), *b = on_device<float>({5, 6, 7, 8}), *c = on_device(Floats(4, NAN));
    float number;
    int index;
    CHECK(!cublasCreate_v2(&blas));
    if (argc > 1) return cublasSscal_v2(blas, 1 << 20, &two, a, 1);

    CHECK(!cublasSgemm_v2(blas, 0, 0, 2, 2, 2, &one, a, 2, b, 2, &zero, c, 2) && holds(c, {23, 34, 31, 46}));
    CHECK(!cublasSgemm_v2(blas, 1, 0, 2, 2, 2, &two, a, 2, b, 2, &one, c, 2) && holds(c, {57, 112, 77, 152}));
    CHECK(cublasSgemm_v2(blas, 0, 0, 2, 2, 2, &one, a, 1, b, 2, &zero, c, 2) == 7);  // the leading dimension
    CHECK(!cublasSgemmBatched(blas, 0, 0, 1, 1, 2, &one, on_device<float*>({a, a + 2}), 1, on_device<float*>({b, b}), 2,
                              &zero, on_device<float*>({c + 1, c}), 1, 2));
    CHECK(holds(c, {39, 17, 77, 152}));
    CHECK(!cublasSgeam(blas, 1, 0, 2, 2, &one, a, 2, &zero, nullptr, 2, c, 2) && holds(c, {1, 3, 2, 4}));
    CHECK(!cublasSger_v2(blas, 2, 2, &one, a, 1, b, 2, c, 2) && holds(c, {6, 13, 9, 18}));
    CHECK(!cublasScopy_v2(blas, 4, a, 1, c, 1) && !cublasSaxpy_v2(blas, 2, &two, b, 1, c, 2) && holds(c, {11, 2, 15, 4}));
    CHECK(!cublasSswap_v2(blas, 2, c, 1, c + 2, 1) && holds(c, {15, 4, 11, 2}));
    CHECK(!cublasSdot_v2(blas, 4, a, 1, b, 1, &number) && number == 70);
    CHECK(!cublasSnrm2_v2(blas, 2, a + 2, 1, &number) && number == 5);
    CHECK(!cublasIsamax_v2(blas, 3, c + 1, 1, &index) && index == 2);

    const int count = 10000;
    float* random = on_device(Floats(count));
    CHECK(!curandCreateGenerator(&generator, 100) && !curandSetPseudoRandomGeneratorSeed(generator, 1));
    CHECK(!curandGenerateUniform(generator, random, count) && !cublasSasum_v2(blas, count, random, 1, &number));
    CHECK(fabs(number / count - 0.5) < 0.02);
    CHECK(!curandGenerateNormal(generator, random, count, 12, 5) && !cublasSnrm2_v2(blas, count, random, 1, &number));
    CHECK(fabs(number / sqrt(count) - 13) < 0.2);
    CHECK(!cublasSasum_v2(blas, count, random, 1, &number) && fabs(number / count - 12) < 0.2);

    CHECK(!cublasSetPointerMode_v2(blas, 1) && !cublasSscal_v2(blas, 4, a + 1, c, 1) && holds(c, {30, 8, 22, 4}));
    puts("passed");
}
