#include "script.h"

#include <dlfcn.h>
#include <stdlib.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <unordered_map>
#include <utility>

namespace script {
namespace {

std::atomic<bool> calm;
thread_local Word context;  // that is current, as of the thread's last round trip

constexpr int device_pointer = 3;  // CU_POINTER_ATTRIBUTE_DEVICE_POINTER
constexpr int regions = 1024;
bool holds_tensors[regions + 1];

int region_of(Word address) { return std::min<Word>(address >> 40, regions); }

std::mutex tables;
Word tensors[most_tensors][2];
int tensor_count;

// It is never destroyed, since other libraries' destructors still make calls.
std::unordered_map<Word, std::array<Word, 2>>& registrations() {
    static auto* table = new std::unordered_map<Word, std::array<Word, 2>>;
    return *table;
}

bool is(const Call& call, const char* name) { return !strcmp(call.name, name); }

bool registers(const Call& call, Word& result) {
    if (is(call, "__cudaRegisterFunction") || is(call, "__cudaRegisterVar")) {
        std::lock_guard lock(tables);
        registrations()[call.words[1]] = {call.words[0], call.words[3]};
        return true;
    }
    if (is(call, "__cudaRegisterFatBinary")) return result = call.words[0];  // its wrapper serves as its handle
    return is(call, "__cudaRegisterFatBinaryEnd") || is(call, "__cudaUnregisterFatBinary");
}

bool store_zero(Word address) {
    if (address) *reinterpret_cast<int*>(address) = 0;
    return address;
}

// PyTorch reads a library's handle back before it uses it. The call that sets it is noted here, and still goes to Python.
// Each type of value has its own table.
template <class Value>
bool reads_back(const Call& call, const char* setter, const char* getter) {
    static auto& values = *new std::unordered_map<Word, Value>;
    bool sets = is(call, setter);
    if (!sets && !is(call, getter)) return false;
    std::lock_guard lock(tables);
    if (sets) values[call.words[0]] = call.words[1];
    if (sets || !call.words[1] || !values.count(call.words[0])) return false;
    *reinterpret_cast<Value*>(call.words[1]) = values[call.words[0]];
    return true;
}

// Functions of CPython's stable interface, if the process has it.
#define PYTHON(result, name, ...) static const auto name = (result(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name)

// Code of the frameworks, and code that they generate. A user wants the line that called it.
bool is_of_framework(const char* file) {
    for (const char* part : {"-packages/torch/", "-packages/triton/", "-packages/cupy", "torchinductor", "/contextlib.py"})
        if (strstr(file, part)) return true;
    return file[0] == '<';
}

// Goes outwards from this frame, and gives up the reference to it.
bool add_line_of(void* frame, Call& call) {
    PYTHON(void*, PyFrame_GetCode, void*);
    PYTHON(void*, PyFrame_GetBack, void*);
    PYTHON(int, PyFrame_GetLineNumber, void*);
    PYTHON(void*, PyObject_GetAttr, void*, void*);
    PYTHON(void*, PyUnicode_InternFromString, const char*);
    PYTHON(const char*, PyUnicode_AsUTF8AndSize, void*, long*);
    PYTHON(void, Py_DecRef, void*);
    PYTHON(void, PyErr_Clear, void);
    static void* attribute = PyUnicode_InternFromString("co_filename");
    while (frame) {
        void* code = PyFrame_GetCode(frame);
        void* name = PyObject_GetAttr(code, attribute);
        const char* file = name ? PyUnicode_AsUTF8AndSize(name, nullptr) : nullptr;
        if (!file) PyErr_Clear();
        bool is_found = file && !is_of_framework(file);
        void* outer = is_found ? nullptr : PyFrame_GetBack(frame);
        if (is_found) call.file = Word(file), call.line = PyFrame_GetLineNumber(frame);
        else Py_DecRef(name);  // the other is kept, so that its address goes on meaning this file
        Py_DecRef(code);
        Py_DecRef(frame);
        frame = outer;
    }
    return call.file;
}

bool does_work(const Call& call) {
    for (const char* part : {"Launch", "Memcpy", "Memset", "emm", "emv", "Execute", "Forward", "Backward", "Generate"})
        if (strstr(call.name, part)) return true;
    return is(call, "cublasLtMatmul");
}

}  // namespace

bool applies() {
    static const bool is_set = getenv("WARPGAUGE_SCRIPT");
    return is_set;
}

bool answers(const Call& call, Word& result) {
    result = 0;
    if (call.name[0] == '_' && registers(call, result)) return true;
    if (reads_back<int>(call, "cublasSetMathMode", "cublasGetMathMode")) return true;
    if (reads_back<Word>(call, "cudnnSetStream", "cudnnGetStream")) return true;
    if (!calm) return false;
    if (is(call, "cudnnGetVersion")) {
        static const Word version = ask("cudnnGetVersion_v9");  // Python drops the ending
        return result = version;
    }
    if (is(call, "cudaSetDevice") && !int(call.words[0])) return context;
    if (is(call, "cudaGetDevice")) return store_zero(call.words[0]);
    if (is(call, "cuDevicePrimaryCtxGetState") && !int(call.words[0]) && store_zero(call.words[1]))
        return *reinterpret_cast<int*>(call.words[2]) = true;
    if (is(call, "cuCtxGetCurrent") && context && call.words[0]) return *reinterpret_cast<Word*>(call.words[0]) = context;
    if (is(call, "cuPointerGetAttribute") && int(call.words[1]) == device_pointer && holds_tensors[region_of(call.words[2])])
        return *reinterpret_cast<Word*>(call.words[0]) = call.words[2];
    return is(call, "cudaStreamIsCapturing") && store_zero(call.words[1]);
}

void note_state(Word state) { calm = state & 1, context = state >> 1; }

const Word* registration_of(Word host_address) {
    std::lock_guard lock(tables);
    auto found = registrations().find(host_address);
    return found == registrations().end() ? nullptr : found->second.data();
}

void add_line(Call& call) {
    PYTHON(int, Py_IsInitialized, void);
    if (!does_work(call) || !Py_IsInitialized || !Py_IsInitialized()) return;
    PYTHON(int, PyGILState_Ensure, void);
    PYTHON(void, PyGILState_Release, int);
    PYTHON(void*, PyThreadState_Get, void);
    PYTHON(void*, PyThreadState_GetFrame, void*);
    PYTHON(void*, PyInterpreterState_Get, void);
    PYTHON(void*, PyInterpreterState_ThreadHead, void*);
    PYTHON(void*, PyThreadState_Next, void*);
    int lock = PyGILState_Ensure();
    if (!add_line_of(PyThreadState_GetFrame(PyThreadState_Get()), call)) {
        // Such as the thread of PyTorch's backward pass, for which the oldest thread waits.
        void* oldest = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
        while (void* next = PyThreadState_Next(oldest)) oldest = next;
        add_line_of(PyThreadState_GetFrame(oldest), call);
    }
    PyGILState_Release(lock);
}

void add_tensors(Call& call) {
    std::lock_guard lock(tables);
    call.tensor_count = std::exchange(tensor_count, 0);
    memcpy(call.tensors, tensors, call.tensor_count * sizeof *tensors);
}

}  // namespace script

// PyTorch's allocator tells this function of its c10 library about each tensor that it places or frees.
#define REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
extern "C" void report_usage(void*, int64_t, size_t, size_t, uint16_t) asm(REPORT_USAGE);

void report_usage(void* address, int64_t size, size_t allocated, size_t reserved, uint16_t device) {
    using namespace script;
    constexpr uint8_t cuda = 1;  // c10::DeviceType, the device's first byte
    static void* c10 = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
    static auto own = c10 ? decltype(&report_usage)(dlsym(c10, REPORT_USAGE)) : nullptr;
    if (own) own(address, size, allocated, reserved, device);
    if (uint8_t(device) != cuda || !applies()) return;
    for (;; ask("tensorsChanged")) {
        std::lock_guard lock(tables);
        if (tensor_count == most_tensors) continue;
        holds_tensors[region_of(Word(address))] = true;
        tensors[tensor_count][0] = Word(address);
        tensors[tensor_count++][1] = size;
        return;
    }
}
