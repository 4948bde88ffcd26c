// A script's calls that need no answer wait here until one does. batch.py is the other end.
//
// A round trip leaves the CPU's caches cold, which would make PyTorch's own code look ten times slower than it is.
#pragma once

#include "channel.h"

namespace batch {

// `rule` is a table that Python has written: for a call's name, or with a `function`, for that kernel's parameters.
void allow(Word function, const char* name, const uint32_t* rule);

// Whether the call went into the batch, and so has succeeded.
bool add(const Call& call);

bool is_full();

// Makes `call` the one that hands the batch to Python, and empties it. False if it is empty.
bool take(Call& call);

}  // namespace batch
