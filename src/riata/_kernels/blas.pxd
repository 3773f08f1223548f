# BLAS and LAPACK by value. Matrices are column-major, and factors are lower triangles.

from scipy.linalg cimport cython_blas as blas
from scipy.linalg cimport cython_lapack as lapack


cdef inline void gemv(
    char* op, int m, int n, const double* a, int lda, const double* x, double* y,
) noexcept nogil:
    """y += op(a) x, where a is m x n."""
    cdef double one = 1
    cdef int step = 1
    blas.dgemv(op, &m, &n, &one, <double*>a, &lda, <double*>x, &step, &one, y, &step)


cdef inline void symv(int n, const double* a, int lda, const double* x, double* y) noexcept nogil:
    """y += a x."""
    cdef double one = 1
    cdef int step = 1
    blas.dsymv("L", &n, &one, <double*>a, &lda, <double*>x, &step, &one, y, &step)


cdef inline void gemm(
    char* op_a, char* op_b, int m, int n, int k, double scale,
    const double* a, int lda, const double* b, int ldb, double* c, int ldc,
) noexcept nogil:
    """c += scale op(a) op(b), where c is m x n."""
    cdef double one = 1
    blas.dgemm(op_a, op_b, &m, &n, &k, &scale, <double*>a, &lda, <double*>b, &ldb, &one, c, &ldc)


cdef inline void syrk(
    char* triangle, char* op, int n, int k, double scale, const double* a, int lda, double* c,
    int ldc,
) noexcept nogil:
    """c += scale op(a) op(a)', where c is n x n."""
    cdef double one = 1
    blas.dsyrk(triangle, op, &n, &k, &scale, <double*>a, &lda, &one, c, &ldc)


cdef inline void trsv(char* op, int n, const double* lower, int ld, double* x) noexcept nogil:
    """x = op(lower)^-1 x."""
    cdef int step = 1
    blas.dtrsv("L", op, "N", &n, <double*>lower, &ld, x, &step)


cdef inline void trsm(int m, int n, const double* lower, int ld, double* b, int ldb) noexcept nogil:
    """b = b lower'^-1, where b is m x n."""
    cdef double one = 1
    blas.dtrsm("R", "L", "T", "N", &m, &n, &one, <double*>lower, &ld, b, &ldb)


cdef inline void rot(int n, double* x, double* y, double cosine, double sine) noexcept nogil:
    cdef int step = 1
    blas.drot(&n, x, &step, y, &step, &cosine, &sine)


cdef inline double largest(int n, const double* x) noexcept nogil:
    """max |x|, for n > 0."""
    cdef int step = 1
    return abs(x[blas.idamax(&n, <double*>x, &step) - 1])


cdef inline void trtri(int n, double* lower, int ld) noexcept nogil:
    """lower = lower^-1."""
    cdef int info
    lapack.dtrtri("L", "N", &n, lower, &ld, &info)


cdef inline bint posv(int n, double* a, int ld, double* x) noexcept nogil:
    """x = a^-1 x, overwriting a. False if a is not positive definite."""
    cdef int info, one = 1
    lapack.dposv("L", &n, &one, a, &ld, x, &n, &info)
    return info == 0


cdef inline bint potrf(int n, double* a, int ld) noexcept nogil:
    """a = its Cholesky factor. False if a is not positive definite."""
    cdef int info
    lapack.dpotrf("L", &n, a, &ld, &info)
    return info == 0


cdef inline void single_syrk(
    int n, int k, const float* a, int lda, float* c, int ldc,
) noexcept nogil:
    """The lower triangle of c += a a', where a is n x k."""
    cdef float one = 1
    blas.ssyrk("L", "N", &n, &k, &one, <float*>a, &lda, &one, c, &ldc)
