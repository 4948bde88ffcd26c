// Programs with many launches, allocations or streams. The first argument names one.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

__global__ void add(int* sum, int value) { *sum += value; }

__global__ void carry(int* to, const int* from) { *to = *from; }

__global__ void visit(int* counts, int step) { counts[step] += step; }

__global__ void add_through(int** table, int count) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) *table[i] += i;
}

__global__ void spin(float* out, int steps) {
  float x = threadIdx.x;
  for (int i = 0; i < steps; i++) x = x * 0.999f + 1.0f;
  out[threadIdx.x] = x;
}

__global__ void spread(int* out, int stride) {
  for (int i = 0; i < 100; i++) out[(i * blockDim.x + threadIdx.x) * stride] = i;
}

int* allocate(std::string kind, size_t size = 64) {
  int* made = nullptr;
  kind == "device" ? cudaMalloc(&made, size) : kind == "pinned" ? cudaMallocHost(&made, size) : cudaMallocManaged(&made, size);
  return made;
}

int get(const int* place) {
  int value;
  cudaMemcpy(&value, place, sizeof value, cudaMemcpyDefault);
  return value;
}

void set(int* place, int value) { cudaMemcpy(place, &value, sizeof value, cudaMemcpyDefault); }

std::vector<int*> crowd(std::string kind, int count) {
  std::vector<int*> all(count);
  for (int i = 0; i < count; i++) set(all[i] = allocate(kind), 1000);
  return all;
}

void launches(int count) {
  int *sum = allocate("device"), *counts = allocate("device", count * sizeof(int));
  set(sum, 0);
  cudaMemset(counts, 0, count * sizeof(int));
  for (int step = 0; step < count; step++) {
    add<<<1, 1>>>(sum, step);
    visit<<<1, 1>>>(counts, step);
  }
  printf("%d %d\n", get(sum), get(counts + count - 1));
}

void lengthening(int count, int stride) {
  float* out = (float*)allocate("device", 128);
  for (int step = stride / 2; step < count; step += stride) spin<<<1, 32>>>(out, 1000 + step);
}

void spreads(int stride) {
  int* out = allocate("device", 100 * 1024 * stride * sizeof(int));
  spread<<<1, 1024>>>(out, stride);
  printf("%d\n", get(out + 99 * 1024 * stride));
}

void table(std::string kind, int count) {
  std::vector<int*> all = crowd(kind, count);
  int** pointers = (int**)allocate(kind, count * sizeof(int*));
  cudaMemcpy(pointers, all.data(), count * sizeof(int*), cudaMemcpyDefault);
  for (int pass = 0; pass < 2; pass++) add_through<<<1, 256>>>(pointers, count);
  cudaDeviceSynchronize();
  int wrong = 0;
  for (int i = 0; i < count; i++) wrong += (kind == "device" ? get(all[i]) : *all[i]) != 1000 + 2 * i;
  char too_much[65];
  printf("%d wrong, %s\n", wrong, cudaGetErrorName(cudaMemcpy(too_much, all.back(), sizeof too_much, cudaMemcpyDefault)));
}

// A kernel reads pinned memory that is changed afterwards: by the host, by a copy, and by the next owner of its place.
void rewritten() {
  int *last = crowd("pinned", 100).back(), *seen = allocate("device"), *other = allocate("device");
  set(other, 3);
  *last = 1;
  carry<<<1, 1>>>(seen, last);
  cudaDeviceSynchronize();
  *last = 2;
  carry<<<1, 1>>>(seen + 1, last);
  cudaMemcpyAsync(last, other, sizeof(int), cudaMemcpyDeviceToHost);
  carry<<<1, 1>>>(seen + 2, last);
  cudaFreeHost(last);
  *allocate("pinned") = 4;
  for (int i = 0; i < 3; i++) printf("%d ", get(seen + i));
}

void uncomputed(std::string kind) {
  int* last = crowd(kind, kind == "device" ? 800 : 100).back();
  add<<<1, 1>>>(last, 1);
  cudaDeviceSynchronize();
  printf("%d\n", kind == "device" ? get(last) : *last);
}

// Pooled allocations are written by a kernel, only read by one, copied to, left alone, and reached through a table.
void neighbours(std::string kind) {
  std::vector<int*> all = crowd(kind, 100);
  int** table = (int**)allocate("device");
  cudaMemcpy(table, &all[95], sizeof(int*), cudaMemcpyDefault);
  carry<<<1, 1>>>(all[99], all[98]);
  add<<<1, 1>>>(all[99], 1);
  cudaMemcpy(all[97], all[99], sizeof(int), cudaMemcpyDefault);
  cudaDeviceSynchronize();
  printf("%d %d %d %d ", *all[99], *all[98], *all[97], *all[96]);
  add_through<<<1, 1>>>(table, 1);
  cudaDeviceSynchronize();
  printf("%d\n", *all[95]);
}

// The same launch again and again, whose later ones need no answer, around calls that change what it does.
void repeats() {
  int* sum = allocate("managed");
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaStreamCreate(&stream);
  auto thrice = [&] {
    for (int i = 0; i < 3; i++) add<<<1, 1, 0, stream>>>(sum, 1);
    printf("%s ", cudaGetErrorName(cudaGetLastError()) + strlen("cuda"));
  };
  *sum = 10;
  thrice();
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), thrice(), cudaStreamEndCapture(stream, &graph);
  thrice();
  cudaStreamDestroy(stream), thrice();
  cudaDeviceSynchronize();
  printf("%d ", *sum);
  for (int i = 0; i < 3; i++) carry<<<1, 1>>>(sum, i ? sum + 1 : nullptr);
  cudaDeviceSynchronize(), cudaGetLastError();
  carry<<<1, 1>>>(sum, sum + 1);
  puts(cudaGetErrorName(cudaGetLastError()));
}

void crashes() {
  int* sum = allocate("managed");
  for (int i = 0; i < 50; i++) add<<<1, 1>>>(sum, i);
  abort();
}

void peak() {
  allocate("pinned", 1 << 20);
  int* first = allocate("device", 3000);
  allocate("managed", 500);
  cudaFree(first);
  allocate("device", 2000);
}

// Each form has two long kernels, which may or may not overlap. It prints how many of them the time would hold.
void overlaps() {
  float* out = (float*)allocate("device", 128);
  cudaStream_t a, b, apart;
  cudaEvent_t start, stop, mark;
  cudaStreamCreate(&a), cudaStreamCreate(&b), cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
  cudaEventCreate(&start), cudaEventCreate(&stop), cudaEventCreate(&mark);
  auto work = [&](cudaStream_t stream) { spin<<<1, 32, 0, stream>>>(out, 1000000); };
  auto follow = [&](cudaStream_t later, cudaStream_t earlier) { cudaEventRecord(mark, earlier), cudaStreamWaitEvent(later, mark); };
  auto time_ms = [&](auto queue) {
    float elapsed;
    cudaEventRecord(start), queue(), follow(0, apart), cudaEventRecord(stop), cudaEventSynchronize(stop);
    cudaEventElapsedTime(&elapsed, start, stop);
    return elapsed;
  };
  float one_ms = time_ms([&] { work(a); });
  auto show = [&](const char* name, auto queue) { printf("%s %.1f\n", name, time_ms(queue) / one_ms); };
  auto as_graph = [&](auto queue) {
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal), queue(), cudaStreamEndCapture(a, &graph);
    cudaGraphInstantiate(&instance, graph), cudaGraphLaunch(instance, b);
  };
  show("streams", [&] { work(a), work(b); });
  show("legacy", [&] { work(a), work(0); });
  show("non-blocking", [&] { work(apart), work(0); });
  show("event", [&] { work(a), follow(b, a), work(b); });
  show("other's wait", [&] { work(a), cudaStreamSynchronize(b), work(b); });
  show("own wait", [&] { work(a), cudaStreamSynchronize(a), work(b); });
  show("callback", [&] { work(a), cudaLaunchHostFunc(a, [](void*) {}, nullptr), work(b); });
  show("chain", [&] { as_graph([&] { work(a), work(a); }); });
  show("branches", [&] { as_graph([&] { follow(b, a), work(a), work(b), follow(a, b); }); });
  show("diamond", [&] { as_graph([&] { work(a), follow(b, a), work(a), work(b), follow(a, b), work(a); }); });
  static char pageable[1 << 20];
  int* target = allocate("device", sizeof pageable);
  for (size_t size : {size_t(64), sizeof pageable})
    show("pageable", [&] { work(a), cudaMemcpyAsync(target, pageable, size, cudaMemcpyDefault, a), work(b); });
}

int main(int, char** argv) {
  std::string name = argv[1];
  if (name == "launches") launches(atoi(argv[2]));
  if (name == "lengthening") lengthening(atoi(argv[2]), atoi(argv[3]));
  if (name == "spreads") spreads(atoi(argv[2]));
  if (name == "table") table(argv[2], atoi(argv[3]));
  if (name == "rewritten") rewritten();
  if (name == "uncomputed") uncomputed(argv[2]);
  if (name == "neighbours") neighbours(argv[2]);
  if (name == "repeats") repeats();
  if (name == "crashes") crashes();
  if (name == "peak") peak();
  if (name == "overlaps") overlaps();
  if (name == "polls")
    for (int* flag = allocate("device"); add<<<1, 1>>>(flag, 1), get(flag) != -1;) {}
}
