// CUB's own calls, as the peers of sort and where. Given no scratch memory, each only says how much it needs.
// Each returns null, or the text of its error.

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>

namespace {

const char* text_of(cudaError_t error) { return error ? cudaGetErrorString(error) : nullptr; }

struct KeyBelow {
  unsigned bound;
  __device__ bool operator()(unsigned long long row) const { return unsigned(row) < bound; }
};

}  // namespace

extern "C" const char* sort_pairs(void* scratch, size_t* scratch_bytes, const unsigned* keys, const unsigned* values,
                                  unsigned* sorted_keys, unsigned* sorted_values, int pairs) {
  using Sort = cub::DeviceRadixSort;
  return text_of(Sort::SortPairs(scratch, *scratch_bytes, keys, sorted_keys, values, sorted_values, pairs));
}

extern "C" const char* select_if(void* scratch, size_t* scratch_bytes, const unsigned long long* table,
                                 unsigned long long* chosen, int* count, int rows, int bound) {
  return text_of(cub::DeviceSelect::If(scratch, *scratch_bytes, table, chosen, count, rows, KeyBelow{unsigned(bound)}));
}
