// WHERE comment LIKE '%pattern%' over a column of strings with offsets, one row a thread.
extern "C" __global__ void string_like(int rows, const int* offset, const char* text, const char* pattern, int length,
                                       bool* found) {
  int r = blockIdx.x * blockDim.x + threadIdx.x;
  if (r >= rows) return;
  bool match = false;
  for (int at = offset[r]; at + length <= offset[r + 1] && !match; at++) {
    int same = 0;
    while (same < length && text[at + same] == pattern[same]) same++;
    match = same == length;
  }
  found[r] = match;
}
