// Walks through constant memory, a line of 64 bytes at each step. The table holds zeros.

constexpr unsigned LINE_WORDS = 16;
__constant__ unsigned table[16384];

// Each load needs the one before it, so a step takes a load's latency.
extern "C" __global__ void chain(unsigned* out, unsigned lines, unsigned steps) {
    unsigned word = threadIdx.y;  // zero, which the compiler must not know
#pragma unroll 4
    for (unsigned step = 0; step < steps; ++step) {
        const unsigned next = word + LINE_WORDS;
        word = (next < lines * LINE_WORDS ? next : 0) + table[word];
    }
    *out = word;
}

// Each warp has lines of its own, too many to stay cached, so every load misses and many are in flight.
extern "C" __global__ void scatter(unsigned* out, unsigned steps) {
    const unsigned lines = sizeof table / sizeof *table / LINE_WORDS, warps = blockDim.x / 32;
    unsigned sum = 0;
#pragma unroll 4
    for (unsigned step = 0; step < steps; ++step)
        sum += table[(threadIdx.x / 32 + step * warps + blockIdx.x * 65) % lines * LINE_WORDS];
    *out = sum;
}
