#include "batch.h"

#include <driver_types.h>
#include <errno.h>
#include <stddef.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <string_view>
#include <unordered_map>

namespace batch {
namespace {

constexpr size_t full_bytes = 1 << 20, most_copied_bytes = 1 << 12, most_call_bytes = 1 << 17;
constexpr uint32_t none = -1;
constexpr Word first_handle = Word(1) << 59;  // clear of Python's, and of real memory

// A rule is these, each after their number, and first the argument through which a new handle goes out, or none.
struct Input {
    uint32_t argument, bytes, count_argument;  // the bytes are those of each of that many, unless it is none
};
struct Output {
    uint32_t argument, words;  // which follow
};

// CUlaunchConfig, from its attributes on.
constexpr size_t attributes_at = 40, configuration_bytes = 56, attribute_bytes = 72;

char bytes[full_bytes + most_call_bytes];
size_t used;
Word handles;
// They are never destroyed, since other libraries' destructors still make calls.
auto& rules = *new std::unordered_map<std::string_view, const uint32_t*>;
auto& layouts = *new std::unordered_map<Word, const uint32_t*>;

void put(const void* data, size_t size) {
    memcpy(bytes + used, data, size);
    used += size;
}

void put(Word word) { put(&word, sizeof word); }

// As much as can be read there, which is nothing at an address on the device.
bool put_copy(Word address, size_t size) {
    if (size > most_copied_bytes) return false;
    size_t first = std::min<size_t>(size, 4096 - address % 4096);
    iovec here = {bytes + used + 2 * sizeof(Word), size};
    iovec there[] = {{(void*)address, first}, {(void*)(address + first), size - first}};
    ssize_t copied = address && size ? process_vm_readv(getpid(), &here, 1, there, 2, 0) : 0;
    if (copied < 0 && errno != EFAULT) return false;
    put(address);
    put(copied = std::max<ssize_t>(copied, 0));
    used += copied;
    return true;
}

// A layout is the parameters' size and number, and the offset and the size of each.
bool put_parameters(Word function, Word arguments, Word extra) {
    auto found = layouts.find(function);
    if (found == layouts.end() || extra) return false;
    const uint32_t* layout = found->second;
    if (layout[1] && !arguments) return false;
    put(layout[0]);
    memset(bytes + used, 0, layout[0]);
    for (uint32_t i = 0; i < layout[1]; i++)
        memcpy(bytes + used + layout[2 + 2 * i], ((void**)arguments)[i], layout[3 + 2 * i]);
    used += layout[0];
    return true;
}

bool put_by_rule(const Call& call, const uint32_t* rule) {
    put(Word(0));
    uint32_t handle_argument = *rule++;
    if (handle_argument != none && !call.words[handle_argument]) return false;
    for (uint32_t inputs = *rule++; inputs--; rule += sizeof(Input) / sizeof *rule) {
        const auto& input = *(const Input*)rule;
        size_t count = input.count_argument == none ? 1 : uint32_t(call.words[input.count_argument]);
        if (!put_copy(call.words[input.argument], count * input.bytes)) return false;
    }
    for (uint32_t outputs = *rule++; outputs--; rule += 2 + ((const Output*)rule)->words) {
        const auto& output = *(const Output*)rule;
        if (Word out = call.words[output.argument]) memcpy((void*)out, rule + 2, output.words * sizeof *rule);
    }
    if (handle_argument != none) *(Word*)call.words[handle_argument] = first_handle + handles;
    return true;
}

// cuDNN's latest variant pack. Those of its pointers that are the host's lead to numbers, such as attention's scale.
Word pack, pack_pointers[64], pack_size;

void note_pack(const uint64_t* words) {
    constexpr uint32_t data_pointers = 1001;  // CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS
    if (uint32_t(words[1]) != data_pointers) return;
    pack = words[3] <= std::size(pack_pointers) && words[4] ? words[0] : 0;
    if (pack) memcpy(pack_pointers, (void*)words[4], (pack_size = words[3]) * sizeof(Word));
}

bool put_pack(Word handle) {
    put(Word(0));
    auto put_number = [](Word pointer) { return put_copy(pointer, sizeof(double)); };
    return pack && handle == pack && std::all_of(pack_pointers, pack_pointers + pack_size, put_number);
}

// What the call points to.
bool put_operands(const Call& call) {
    std::string_view name = call.name;
    const uint64_t* words = call.words;
    if (name == "cudaLaunchKernel") return put_parameters(words[0], words[1], 0);
    if (name == "cuLaunchKernel") return put_parameters(words[0], words[9], words[10]);
    if (name == "cuLaunchKernelEx" && words[0]) {
        const Word* attributes = (const Word*)(words[0] + attributes_at);
        return put_parameters(words[1], words[2], words[3]) && put_copy(words[0], configuration_bytes) &&
               put_copy(attributes[0], uint32_t(attributes[1]) * attribute_bytes);
    }
    if (name == "cudaMemcpyAsync" && uint32_t(words[3]) != cudaMemcpyDeviceToDevice) return false;
    if (name == "cudnnBackendSetAttribute") note_pack(words);
    if (name == "cudnnBackendExecute") return put_pack(words[2]);
    auto found = rules.find(name);
    return found != rules.end() && put_by_rule(call, found->second);
}

}  // namespace

void allow(Word function, const char* name, const uint32_t* rule) { (function ? layouts[function] : rules[name]) = rule; }

bool add(const Call& call) {
    size_t start = used;
    used += sizeof(Word);  // for its length
    put(first_handle + ++handles);
    put(&call, offsetof(Call, permit));
    put(&call.computed_ns, offsetof(Call, tensors) - offsetof(Call, computed_ns));
    put(call.tensors, call.tensor_count * sizeof *call.tensors);
    if (!put_operands(call)) return used = start, false;
    Word length = used - start;
    memcpy(bytes + start, &length, sizeof length);
    return true;
}

bool is_full() { return used >= full_bytes; }

bool take(Call& call) {
    call = {"batch", {Word(bytes), used}};
    used = 0;
    return call.words[1];
}

}  // namespace batch
