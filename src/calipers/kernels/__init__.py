"""Arrays in, arrays out. Kernels trust their input, and know nothing of metrics or models."""
