# Products of columns, for results so small that BLAS would spend half its time on packing.
# With AVX-512, OpenBLAS multiplies blocks of up to a million terms where they lie.

from riata._kernels.blas cimport gemm, syrk
from riata._kernels.memory cimport pieces


cdef extern from * nogil:
    """
    #if defined(__x86_64__) && defined(__linux__)
    #define has_avx512() __builtin_cpu_supports("avx512f")
    #else
    #define has_avx512() 0
    #endif
    """
    bint has_avx512()

cdef enum:
    LARGEST_BLOCKED = 512  # columns, past which packing pays


cdef struct Band:  # some rows of a matrix
    const double* data
    Py_ssize_t n_rows, n_columns, ld
    bint by_columns


cdef inline Band columns_of(Band a, Py_ssize_t first, Py_ssize_t most) noexcept nogil:
    a.data += first * (a.ld if a.by_columns else 1)
    a.n_columns = min(a.n_columns - first, most)
    return a


cdef inline Band rows_of(Band a, Py_ssize_t first, Py_ssize_t most) noexcept nogil:
    a.data += first * (1 if a.by_columns else a.ld)
    a.n_rows = min(a.n_rows - first, most)
    return a


cdef inline void add_block(Band a, Band b, double* c, Py_ssize_t ldc) noexcept nogil:
    cdef char* op_a = b"T" if a.by_columns else b"N"
    cdef char* op_b = b"N" if a.by_columns else b"T"
    gemm(op_a, op_b, a.n_columns, b.n_columns, a.n_rows, 1, a.data, a.ld, b.data, b.ld, c, ldc)


cdef inline void add_products(Band a, Band b, double* c, Py_ssize_t ldc) noexcept nogil:
    """c += a' b, with c in column-major order."""
    cdef Py_ssize_t i, j, height = 64 if a.by_columns else 96, width = block_width(a)
    if not is_blocked(a):
        add_block(a, b, c, ldc)
        return
    for i in range(pieces(a.n_columns, height)):
        for j in range(pieces(b.n_columns, width)):
            left, right = columns_of(a, i * height, height), columns_of(b, j * width, width)
            add_block(left, right, c + j * width * ldc + i * height, ldc)


cdef inline void add_triangle(bint is_lower, Band a, double* c, Py_ssize_t ldc) noexcept nogil:
    """One triangle of c += a' a. The other is left undefined."""
    cdef Py_ssize_t j, k, top, depth = 256 if a.by_columns else 128, width = block_width(a)
    cdef char* triangle = b"L" if is_lower else b"U"
    cdef char* op = b"T" if a.by_columns else b"N"
    if not is_blocked(a):
        syrk(triangle, op, a.n_columns, a.n_rows, 1, a.data, a.ld, c, ldc)
        return
    for k in range(pieces(a.n_rows, depth)):
        rows = rows_of(a, k * depth, depth)
        for j in range(pieces(a.n_columns, width)):
            top = j * width if is_lower else 0
            side = columns_of(rows, top, a.n_columns if is_lower else (j + 1) * width)
            add_products(side, columns_of(rows, j * width, width), c + j * width * ldc + top, ldc)


cdef inline bint is_blocked(Band a) noexcept nogil:
    return a.n_columns <= LARGEST_BLOCKED and has_avx512()


cdef inline Py_ssize_t block_width(Band a) noexcept nogil:
    return 16 if a.by_columns else 24
