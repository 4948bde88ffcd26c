// Makes the public functions of a statically linked CUDA runtime jump to the stand-in's.
//
// This is an auditing library (see rtld-audit(7)): the dynamic linker tells it of each file that it has mapped, before
// any code of that file runs. Only the program's memory is changed, never the file.
//
// A function that is left as it is starts the real runtime, which asks the driver's stand-in for its functions. That
// stops the program, so no work goes unseen.
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <stdint.h>

#include <algorithm>
#include <iterator>

#include "elf_file.h"

namespace {

#if defined(__x86_64__)
struct [[gnu::packed]] Jump {
    uint8_t load[2] = {0x49, 0xBB};  // movabs r11, target
    uint64_t target;
    uint8_t branch[3] = {0x41, 0xFF, 0xE3};  // jmp r11
};
#else
struct Jump {
    uint32_t load = 0x58000050;    // ldr x16, target
    uint32_t branch = 0xD61F0200;  // br x16
    uint64_t target;
};
#endif

constexpr uint64_t function_alignment = 16;

struct Release {
    const char* own_function;      // which no earlier release of the runtime has. static_runtime.py lists them too
    const char* standin_function;  // which only its stand-in has
    ElfFile standin;
    uint64_t standin_base;
};

Release releases[] = {
    {"cudaMemGetDefaultMemPool", "warpgauge_forward"},
    {"cudaGetDeviceProperties_v2", "warpgauge_cuda_12"},
};

bool has_standins() {
    return std::all_of(std::begin(releases), std::end(releases), [](Release& x) { return x.standin.begin(); });
}

bool is_of_runtime(const char* name) { return !strncmp(name, "cuda", 4) || !strncmp(name, "__cuda", 6); }

// A short function may also use the padding that aligns the next one.
bool has_room(const ElfFile& file, const Elf64_Sym& function) {
    if (function.st_size >= sizeof(Jump)) return true;
    return function.st_value % function_alignment == 0 && std::none_of(file.begin(), file.end(), [&](auto& other) {
        bool starts_within = other.st_value > function.st_value && other.st_value < function.st_value + sizeof(Jump);
        return starts_within && other.st_shndx == function.st_shndx;
    });
}

void write_jump(uint64_t from, uint64_t to) {
    Jump jump;
    jump.target = to;
    char* start = reinterpret_cast<char*>(from);
    char* page = start - from % sysconf(_SC_PAGESIZE);
    size_t bytes = start + sizeof jump - page;
    if (mprotect(page, bytes, PROT_READ | PROT_WRITE | PROT_EXEC)) return;
    memcpy(start, &jump, sizeof jump);
    mprotect(page, bytes, PROT_READ | PROT_EXEC);
    __builtin___clear_cache(start, start + sizeof jump);
}

void redirect(const ElfFile& file, uint64_t base, const Release& release) {
    for (const Elf64_Sym& symbol : file) {
        const char* name = file.function_name(symbol);
        const Elf64_Sym* target = is_of_runtime(name) ? release.standin.function(name) : nullptr;
        if (target && has_room(file, symbol))
            write_jump(base + symbol.st_value, release.standin_base + target->st_value);
    }
}

ElfFile file_of(const link_map& object) { return ElfFile(*object.l_name ? object.l_name : "/proc/self/exe"); }

void redirect_any_runtime(const link_map& object) {
    for (const Release& release : releases)
        if (object.l_addr == release.standin_base) return;
    ElfFile file = file_of(object);
    if (file.function("__cudaRegisterFatBinary")) {
        auto is_its_release = [&](Release& x) { return file.function(x.own_function); };
        Release* release = std::find_if(std::begin(releases), std::end(releases), is_its_release);
        if (release != std::end(releases)) redirect(file, object.l_addr, *release);
    }
    file.unmap();
}

void note_if_standin(const link_map& object) {
    ElfFile file = file_of(object);
    for (Release& release : releases) {
        if (!release.standin.begin() && file.function(release.standin_function)) {
            release.standin = file;
            release.standin_base = object.l_addr;
            return;
        }
    }
    file.unmap();
}

}  // namespace

extern "C" {

unsigned la_version(unsigned version) { return std::min<unsigned>(version, LAV_CURRENT); }

// A script may open one of NVIDIA's libraries by its path, which a preloaded stand-in would not hide.
char* la_objsearch(const char* name, uintptr_t*, unsigned step) {
    static const char* folder = getenv("WARPGAUGE_SCRIPT");
    static char standin[PATH_MAX];
    const char* slash = strrchr(name, '/');
    if (!folder || !slash || step != LA_SER_ORIG) return const_cast<char*>(name);
    snprintf(standin, sizeof standin, "%s%s", folder, slash);
    return access(standin, F_OK) ? const_cast<char*>(name) : standin;
}

// The executable is mapped before the stand-ins, which are preloaded, so its turn comes when they have arrived.
unsigned la_objopen(link_map* object, Lmid_t, uintptr_t*) {
    if (has_standins()) {
        redirect_any_runtime(*object);
    } else if (strstr(object->l_name, "libcudart.so")) {
        note_if_standin(*object);
        if (has_standins())
            for (link_map* earlier = object; earlier; earlier = earlier->l_prev) redirect_any_runtime(*earlier);
    }
    return 0;  // its symbol bindings are of no interest
}
}
