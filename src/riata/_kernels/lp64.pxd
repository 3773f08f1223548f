ctypedef int blas_int  # before SciPy 1.18; see blas.pxd
