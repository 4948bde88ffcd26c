// More of Thrust's algorithms, on wider and narrower types.
#include <thrust/adjacent_difference.h>
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/inner_product.h>
#include <thrust/partition.h>
#include <thrust/remove.h>
#include <thrust/scan.h>
#include <thrust/scatter.h>
#include <thrust/set_operations.h>
#include <thrust/sort.h>

#include <random>
#include <vector>

using thrust::device_vector;
using namespace thrust::placeholders;

int main() {
    constexpr int COUNT = 3'000'000;
    std::mt19937 random;
    std::vector<unsigned> drawn(COUNT);
    for (unsigned& x : drawn) x = random() % COUNT;
    device_vector<unsigned> keys(drawn), sorted(keys), out(COUNT), others(COUNT);
    device_vector<double> values(keys), results(COUNT);

    thrust::exclusive_scan(values.begin(), values.end(), results.begin());
    thrust::adjacent_difference(values.begin(), values.end(), results.begin());
    thrust::inner_product(values.begin(), values.end(), results.begin(), 0.0);
    thrust::minmax_element(values.begin(), values.end());
    thrust::count_if(keys.begin(), keys.end(), _1 < 1000u);
    thrust::scatter(values.begin(), values.end(), keys.begin(), results.begin());
    thrust::remove_copy_if(values.begin(), values.end(), results.begin(), _1 < 1e6);
    thrust::stable_partition_copy(keys.begin(), keys.end(), out.begin(), others.begin(), _1 % 2u == 0u);
    thrust::sort_by_key(sorted.begin(), sorted.end(), values.begin());
    thrust::inclusive_scan_by_key(sorted.begin(), sorted.end(), values.begin(), results.begin());
    thrust::set_intersection(sorted.begin(), sorted.end(), sorted.begin() + 1000, sorted.end(), out.begin());
    return cudaDeviceSynchronize();
}
