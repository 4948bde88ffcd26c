// CUDA 13 keeps NVTX only under nvtx3/.
#include <nvtx3/nvToolsExtCuda.h>
