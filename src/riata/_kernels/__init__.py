"""What all layers stand on: SIMD kernels, BLAS, memory, threads and costs."""
