"""One module a benchmark, with its kernels in the .cu file of the same name."""
