// Three ways to update memory that cost other than their bytes suggest.

// Every block adds to the same few kilobytes, a whole line with each request, as at the end of a histogram.
extern "C" __global__ void add_lines(unsigned* table, unsigned mask) {
    atomicAdd(table + (blockIdx.x * blockDim.x + threadIdx.x & mask), threadIdx.x);
}

// Doubles a square matrix in place. A block of 256 threads takes a tile of 1,024 words, 2 ** `width_bits` wide.
extern "C" __global__ void update_tiles(float* matrix, unsigned side, unsigned width_bits, unsigned downwards) {
    const unsigned width = 1 << width_bits, height = 1024 >> width_bits, across = side / width, down = side / height;
    const unsigned x = downwards ? blockIdx.x / down : blockIdx.x % across;
    const unsigned y = downwards ? blockIdx.x % down : blockIdx.x / across;
    float* places[4];
    float values[4];
#pragma unroll
    for (unsigned part = 0; part < 4; ++part) {
        const unsigned word = threadIdx.x + 256 * part;
        places[part] = matrix + size_t(y * height + (word >> width_bits)) * side + x * width + (word & width - 1);
        values[part] = *places[part];
    }
#pragma unroll
    for (unsigned part = 0; part < 4; ++part) *places[part] = 2 * values[part];
}

// The compiler makes a loop round a compare-and-swap of this. Each thread has a word of its own, so the first succeeds.
extern "C" __global__ void add_shared(float* out, unsigned trips) {
    __shared__ float sums[1024];
    sums[threadIdx.x] = 0;
#pragma unroll 4
    for (unsigned trip = 0; trip < trips; ++trip) atomicAdd(sums + threadIdx.x, 1.0f);
    out[threadIdx.x] = sums[threadIdx.x];
}
