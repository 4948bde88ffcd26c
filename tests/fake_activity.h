// What the stand-ins for CUPTI share: a queue of kernels' records, which a flush hands over.
#include <cupti_activity.h>

#include <deque>
#include <mutex>

static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static auto& kernels = *new std::deque<CUpti_ActivityKernel10>;
static std::mutex lock;

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc first, CUpti_BuffersCallbackCompleteFunc then) {
    return request = first, complete = then, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t, CUpti_Activity** record) {
    if (*record) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    return *record = reinterpret_cast<CUpti_Activity*>(buffer), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t) {
    for (std::lock_guard<std::mutex> held(lock); !kernels.empty(); kernels.pop_front()) {
        uint8_t* buffer;
        size_t bytes, records;
        request(&buffer, &bytes, &records);
        *reinterpret_cast<CUpti_ActivityKernel10*>(buffer) = kernels.front();
        complete(nullptr, 0, buffer, bytes, sizeof kernels.front());
    }
    return CUPTI_SUCCESS;
}
