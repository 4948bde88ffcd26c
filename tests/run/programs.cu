// Whole programs for `warpgauge run`, chosen by the first argument. Each prints what the host finds.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>
#include <unistd.h>

constexpr int N = 4096;
__constant__ int trips;
__device__ int counter = 5;
extern "C" int cublasCscal_v2(void*, int, const float*, float*, int);

__global__ void fill(int* x, int first) { x[blockIdx.x * blockDim.x + threadIdx.x] = first + blockIdx.x * blockDim.x + threadIdx.x; }
__global__ void add(const int* x, int* y, int wide, int high) { y[blockIdx.x * blockDim.x + threadIdx.x] = x[blockIdx.x * blockDim.x + threadIdx.x] + wide + high; }
#include "scale.cu"
__global__ void before(const int* x, int* y) { y[threadIdx.x] = x[(int)threadIdx.x - 1]; }
__global__ void rows(int** table) { table[blockIdx.x][threadIdx.x] += blockIdx.x + 1; }
__global__ void count() { if (threadIdx.x < trips) atomicAdd(&counter, 1); }
__global__ void halve(int* x) { *x /= 2; }
__global__ void textured(cudaTextureObject_t texture, float* out) { out[threadIdx.x] = tex1Dfetch<float>(texture, threadIdx.x); }
__global__ void spin(const int* lengths, float* out, int more) {
  float sum = 0;
  for (int i = 0; i < *lengths + more; i++) sum = sum * sum + 1;
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

__global__ void gate(float* out, int step) {
  float sum = 0;
  for (int i = 0; i < (step % 50 == 49 ? 100000 : 1); i++) sum = sum * sum + 1;
  out[threadIdx.x] = sum;
}

template <class T> T* allocate(size_t count) {
  T* x;
  cudaMalloc(&x, count * sizeof(T));
  return x;
}
int at(const int* x) {
  int value;
  cudaMemcpy(&value, x, sizeof value, cudaMemcpyDeviceToHost);
  return value;
}

// Until the process waits for our next call.
void wait_until_asleep(int process) {
  for (char state = 0; state != 'S';) {
    FILE* stat = fopen(("/proc/" + std::to_string(process) + "/stat").c_str(), "r");
    fscanf(stat, "%*d (%*[^)]) %c", &state), fclose(stat);
  }
}

int main(int argc, char** argv) {
  std::string name = argv[1];
  int *x = allocate<int>(N), *y = allocate<int>(N), number = argc > 2 ? atoi(argv[2]) : 0;
  float* f = allocate<float>(1 << 22);
  if (name == "overwritten") {  // the host changes an input before it asks for the output
    fill<<<N / 256, 256>>>(x, 100);
    add<<<N / 256, 256>>>(x, y, 0, 1);
    cudaMemset(x, 0, 64);
    fill<<<N / 256, 256>>>(x, 7);
    printf("%d ", at(x + 3));
    printf("%d\n", at(y + 3));
  } else if (name == "repeats") {  // 0 and 384 side by side spell the first allocation's address
    fill<<<N / 256, 256>>>(x, 0);
    for (int i = 0; i < 300; i++) add<<<N / 256, 256>>>(x, y, 0, 384);
    printf("%d\n", at(y + 1));
  } else if (name == "unread") {
    for (int i = 0; i < number; i++) scale<<<(1 << 22) / 256, 256>>>(f, i);
  } else if (name == "converge") {
    fill<<<1, 1>>>(x, 1000);
    int steps = 0;
    for (; at(x); steps++) halve<<<1, 1>>>(x);
    printf("%d\n", steps);
  } else if (name == "steered") {
    fill<<<1, 1>>>(x, number);
    spin<<<1, 32>>>(x, f, 0);
  } else if (name == "growing") {
    cudaMemset(x, 0, 4);
    for (int i = 0; i < number; i++) spin<<<1, 32>>>(x, f, 16 * i);
  } else if (name == "periodic") {
    for (int i = 0; i < 500; i++) gate<<<1, 32>>>(f, i);
  } else if (name == "pointers") {
    int *table[] = {x, y}, **d_table = allocate<int*>(2);
    cudaMemcpy(d_table, table, sizeof table, cudaMemcpyHostToDevice);
    fill<<<1, 32>>>(y, 10);
    rows<<<2, 32>>>(d_table);
    printf("%d\n", at(y + 1));
  } else if (name == "symbols") {
    for (int n : {3, 20}) cudaMemcpyToSymbol(trips, &n, 4), count<<<2, 32>>>();
    cudaMemcpyFromSymbol(&number, counter, 4);
    printf("%d\n", number);
  } else if (name == "managed") {
    int* m;
    cudaMallocManaged(&m, 4);
    for (int value : {64, 18}) *m = value, halve<<<1, 1>>>(m), cudaDeviceSynchronize(), printf("%d ", *m);
    puts("");
  } else if (name == "chunks") {  // the host fills one part of managed memory while a kernel works on another
    int* m;
    cudaMallocManaged(&m, number);
    for (int i = 0; i < 3; i++) m[i] = 10 * (i + 1), halve<<<1, 1>>>(m + i);
    m[3] = 7;
    cudaDeviceSynchronize();
    printf("%d %d %d %d\n", m[0], m[1], m[2], m[3]);
  } else if (name == "jump") {
    cudaMemset(x, 0, 4);
    for (int more : {64, 68, 72, 76, 80, 84, 88, 92, 96, 100, number}) spin<<<1, 32>>>(x, f, more);
  } else if (name == "hangs") {  // as if the user pressed Ctrl-C
    fill<<<1, 32>>>(x, 1);
    wait_until_asleep(getppid()), kill(getppid(), SIGINT), pause();
  } else if (name == "huge") {
    int* huge = allocate<int>(10ul << 30);
    cudaMemset(huge, 1, 40ul << 30);
    at(huge);
  } else if (name == "shrinking") {
    for (int threads = 512; threads > 256; threads--) fill<<<1, threads>>>(x, 0);
  } else if (name == "stray") {
    fill<<<1, 32>>>(x, 1);
    before<<<1, 32>>>(x, y);
    printf("%d\n", at(y + 5));
  } else if (name == "library") {
    cublasCscal_v2(nullptr, N, nullptr, (float*)x, 1);
    at(x);
  } else if (name == "copies") {
    std::vector<char> host(16 << 20);
    cudaMemcpy(f, host.data(), host.size(), cudaMemcpyHostToDevice);
  } else if (name == "failing") {
    textured<<<1, 32>>>(0, f);
    fill<<<1, 2048>>>(x, 0);
    puts(cudaGetErrorName(cudaGetLastError()));
    fill<<<1, 32>>>(x, 0);
    if (number) abort();
    return 3;
  }
}
