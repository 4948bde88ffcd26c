// The call of the driver API for which CUDA 12's cuda.h picks a version with other arguments than CUDA 13's does.
#include "../channel.h"

FORWARD(cuCtxCreate_v4)

extern "C" Word cuCtxCreate_v2(Word out, Word flags, Word device) {
    return CALL_FORWARDED(cuCtxCreate_v4, out, nullptr, flags, device);
}
