// A program that needs libraries which are not installed, and that ends in every way.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

extern "C" {
int cublasCreate_v2(void** handle);
int cublasCscal_v2(void* handle, int n, const float* alpha, float* x, int step);
const char* cublasGetStatusString(int status);
int cuGetErrorString(int error, const char** text);
}

void libraries() {
    void* handle = nullptr;
    const char* text = nullptr;
    CHECK(!cublasCreate_v2(&handle) && handle);
    for (int i = 0; i < 3; i++) CHECK(!cublasCscal_v2(handle, 1, nullptr, (float*)0x1230, 1));
    CHECK(strlen(cublasGetStatusString(1)) && !cuGetErrorString(1, &text) && strlen(text));
    OK(cudaFreeArray((cudaArray_t)0x4560));
    handle = nullptr;
    CHECK(!cudaGetDriverEntryPointByVersion("cuInit", &handle, 13000, 0) && handle);
    FAILS(NotSupported, cudaGetExportTable((const void**)&handle, nullptr));
}

void children() {
    CHECK(!system("echo \"$KEPT,${LD_PRELOAD%%:*},$(pwd -P)\""));
    OK(cudaFree(nullptr));
    if (!fork()) exit(cudaDeviceSynchronize());
    int status;
    wait(&status);
    CHECK(WEXITSTATUS(status) == cudaErrorInitializationError);
    OK(cudaDeviceSynchronize());
}

void crashes() {
    puts("before");
    cudaDeviceSynchronize();
    raise(SIGKILL);
}

void leaves() {
    cudaDeviceSynchronize();
    _exit(7);
}

void endless() {
    pid_t child = fork();
    if (!child) pause();
    printf("%d %d", getpid(), child);
    for (;;) cudaDeviceSynchronize();
}

int main(int, char** argv) {
    SCENARIO(libraries);
    SCENARIO(children);
    SCENARIO(crashes);
    SCENARIO(leaves);
    SCENARIO(endless);
    return 98;
}
