// The program's end of the channel. channel.py is the other end.
#pragma once

#include <driver_types.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

using Word = uintptr_t;

constexpr int call_words = 32;  // cudnnBatchNormalizationBackwardEx has 30 arguments
constexpr int most_sent_bytes = 1024;  // of a launch's parameters
constexpr int most_tensors = 32;

struct Call {
    char name[128];
    uint64_t words[call_words];
    // answer_to fills in the rest.
    uint64_t thread;
    uint64_t permit;           // of a launch: see mailbox.h
    uint64_t parameter_bytes;  // 0 if Python must fetch them
    char parameters[most_sent_bytes];
    // These are a script's alone.
    int64_t computed_ns;  // by the host, since the last call
    uint64_t file, line;  // of the Python code that makes the call. The first is the address of a name, or 0
    uint64_t tensor_count;
    uint64_t tensors[most_tensors][2];  // placed or freed since the last call: the address, and the bytes or their negative
};

Word answer_to(Call& call);

template <class... Words>
cudaError_t ask(const char* name, Words... words) {
    Call call = {{}, {(uint64_t)words...}};
    strncpy(call.name, name, sizeof call.name - 1);
    return cudaError_t(answer_to(call));
}

extern "C" Word warpgauge_forward(const char* name, Word first, va_list rest, double real, double next_real);

// On Linux, x86-64 and AArch64 both pass integers and pointers to a variadic function as to any other, so one
// definition fits every signature. Words past the last argument are whatever the registers and the stack held.
// Floating-point arguments have registers of their own, wherever they stand. The first two become the last two words.
// It is weak, so that a typed definition can replace it.
#define FORWARD(name)                                                                  \
    extern "C" [[gnu::weak]] Word name(double real, double next_real, Word first, ...) { \
        va_list rest;                                                                  \
        va_start(rest, first);                                                         \
        Word result = warpgauge_forward(#name, first, rest, real, next_real);          \
        va_end(rest);                                                                  \
        return result;                                                                 \
    }

#define CALL_FORWARDED(name, ...) name(0.0, 0.0, __VA_ARGS__)
