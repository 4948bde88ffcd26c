#include "cupti_library.h"

#include <dlfcn.h>
#include <stdlib.h>

// CUDA 12.0 to 13.x. Their records differ only after the fields that are read.
enum { OLDEST_VERSION = 18, NEWEST_VERSION = 139999 };

Cupti cupti;

// Two copies of CUPTI in a process do not work, so the program's own comes first.
static bool load_cupti(void) {
    const char* ours = getenv("WARPGAUGE_CUPTI");
    void* library = dlopen("libcupti.so.13", RTLD_LAZY | RTLD_NOLOAD);
    library = library ?: dlopen("libcupti.so.12", RTLD_LAZY | RTLD_NOLOAD);
    if (!library && !(library = dlopen(ours ?: "libcupti.so.13", RTLD_LAZY))) {
        put_problem("The GPU was not traced: CUPTI did not load (%s). Run `warpgauge doctor`.", dlerror());
        return false;
    }
    bool is_whole = true;
#define FIND(name) is_whole &= (cupti.name = dlsym(library, "cupti" #name)) != NULL;
    CUPTI_FUNCTIONS(FIND)
    uint32_t version = 0;
    if (is_whole && !cupti.GetVersion(&version) && OLDEST_VERSION <= version && version <= NEWEST_VERSION) return true;
    put_problem("The GPU was not traced: the program's CUPTI has version %u, and is not of CUDA 12 or 13.", version);
    return false;
}

bool start_cupti(CUptiResult (*subscribe)(void)) {
    if (!load_cupti()) return false;
    CUptiResult result = subscribe();
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
        put_problem("The GPU was not traced: another profiler holds CUPTI. Run the program without that one.");
    } else if (result) {
        const char* reason = "an unknown error";
        cupti.GetResultString(result, &reason);
        put_problem("The GPU was not traced: CUPTI answered %s. Run `warpgauge doctor`.", reason);
    }
    return !result;
}
