// Thrust's algorithms and CUB's, on a few million random numbers.
#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/gather.h>
#include <thrust/merge.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/unique.h>

#include <cub/cub.cuh>
#include <random>
#include <vector>

using thrust::device_vector;
using namespace thrust::placeholders;

template <class Call>
void with_storage(Call call) {
    size_t bytes = 0;
    call(nullptr, bytes);
    device_vector<char> storage(bytes);
    call(storage.data().get(), bytes);
}

int main() {
    constexpr int COUNT = 1 << 22, SEGMENTS = 4096;
    std::mt19937 random;
    std::vector<int> drawn(COUNT);
    for (int& x : drawn) x = random() % COUNT;
    device_vector<int> keys(drawn), sorted(keys), out(2 * COUNT), offsets(SEGMENTS + 1);
    device_vector<float> values(keys), results(COUNT);
    thrust::sequence(offsets.begin(), offsets.end(), 0, COUNT / SEGMENTS);

    thrust::transform(values.begin(), values.end(), results.begin(), 2.f * _1 + 1.f);
    thrust::reduce(values.begin(), values.end());
    thrust::inclusive_scan(values.begin(), values.end(), results.begin());
    thrust::gather(keys.begin(), keys.end(), values.begin(), results.begin());
    thrust::copy_if(keys.begin(), keys.end(), out.begin(), _1 % 3 == 0);
    thrust::sort(sorted.begin(), sorted.end());
    thrust::lower_bound(sorted.begin(), sorted.end(), keys.begin(), keys.end(), out.begin());
    thrust::merge(sorted.begin(), sorted.end(), sorted.begin(), sorted.end(), out.begin());
    thrust::reduce_by_key(sorted.begin(), sorted.end(), values.begin(), out.begin(), results.begin());
    thrust::unique_copy(sorted.begin(), sorted.end(), out.begin());
    thrust::sort(values.begin(), values.end(), _1 > _2);  // by merging

    int *in = keys.data().get(), *starts = offsets.data().get(), *to = out.data().get();
    with_storage([&](void* at, size_t& n) { cub::DeviceHistogram::HistogramEven(at, n, in, to, 257, 0, COUNT, COUNT); });
    with_storage([&](void* at, size_t& n) { cub::DeviceSegmentedReduce::Sum(at, n, in, to, SEGMENTS, starts, starts + 1); });
    return cudaDeviceSynchronize();
}
