// What the stand-in does for a Python script alone. script.py and tensors.py are the other end.
#pragma once

#include "channel.h"

namespace script {

bool applies();

// Answers a call that needs no round trip. PyTorch registers tens of thousands of kernels, and asks for the device and
// for the stream's state around every operator.
bool answers(const Call& call, Word& result);

// After each round trip. The lowest bit tells that the GPU is started, has no fault, and no stream is being captured.
// The others are the thread's context.
void note_state(Word state);

// Where the wrapper of the fat binary and the name lie for a kernel or a variable that `answers` registered, or null.
const Word* registration_of(Word host_address);

// It takes Python's lock, so it must come before the stand-in's own.
void add_line(Call& call);

void add_tensors(Call& call);

}  // namespace script
