"""Times for calls into NVIDIA's closed libraries, whose kernels cannot be seen. They are fitted to measured shapes."""
