"""The CUDA back end: CuPy, and the kernels in `kernels/`."""
