# BLAS and LAPACK by value. Matrices are column-major, and factors are lower triangles.

from scipy.linalg cimport cython_blas as blas
from scipy.linalg cimport cython_lapack as lapack

# `blas_int` has 64 bits where SciPy was built for such a BLAS. SciPy declares it from 1.18 on.
# Of two declarations that stars bring in, Cython keeps the last, so SciPy's prevails if it exists.
from riata._kernels.lp64 cimport *  # no-cython-lint
from scipy.linalg.cython_blas cimport *  # no-cython-lint


cdef inline void gemv(
    char* op, blas_int m, blas_int n, const double* a, blas_int lda, const double* x, double* y,
) noexcept nogil:
    """y += op(a) x, where a is m x n."""
    cdef double one = 1
    cdef blas_int step = 1
    blas.dgemv(op, &m, &n, &one, <double*>a, &lda, <double*>x, &step, &one, y, &step)


cdef inline void symv(
    blas_int n, const double* a, blas_int lda, const double* x, double* y,
) noexcept nogil:
    """y += a x."""
    cdef double one = 1
    cdef blas_int step = 1
    blas.dsymv("L", &n, &one, <double*>a, &lda, <double*>x, &step, &one, y, &step)


cdef inline void gemm(
    char* op_a, char* op_b, blas_int m, blas_int n, blas_int k, double scale, const double* a,
    blas_int lda, const double* b, blas_int ldb, double* c, blas_int ldc,
) noexcept nogil:
    """c += scale op(a) op(b), where c is m x n."""
    cdef double one = 1
    blas.dgemm(op_a, op_b, &m, &n, &k, &scale, <double*>a, &lda, <double*>b, &ldb, &one, c, &ldc)


cdef inline void syrk(
    char* triangle, char* op, blas_int n, blas_int k, double scale, const double* a, blas_int lda,
    double* c, blas_int ldc,
) noexcept nogil:
    """c += scale op(a) op(a)', where c is n x n."""
    cdef double one = 1
    blas.dsyrk(triangle, op, &n, &k, &scale, <double*>a, &lda, &one, c, &ldc)


cdef inline void trsv(
    char* op, blas_int n, const double* lower, blas_int ld, double* x,
) noexcept nogil:
    """x = op(lower)^-1 x."""
    cdef blas_int step = 1
    blas.dtrsv("L", op, "N", &n, <double*>lower, &ld, x, &step)


cdef inline void trsm(
    blas_int m, blas_int n, const double* lower, blas_int ld, double* b, blas_int ldb,
) noexcept nogil:
    """b = b lower'^-1, where b is m x n."""
    cdef double one = 1
    blas.dtrsm("R", "L", "T", "N", &m, &n, &one, <double*>lower, &ld, b, &ldb)


cdef inline void rot(blas_int n, double* x, double* y, double cosine, double sine) noexcept nogil:
    cdef blas_int step = 1
    blas.drot(&n, x, &step, y, &step, &cosine, &sine)


cdef inline double largest(blas_int n, const double* x) noexcept nogil:
    """max |x|, for n > 0."""
    cdef blas_int step = 1
    return abs(x[blas.idamax(&n, <double*>x, &step) - 1])


cdef inline void trtri(blas_int n, double* lower, blas_int ld) noexcept nogil:
    """lower = lower^-1."""
    cdef blas_int info
    lapack.dtrtri("L", "N", &n, lower, &ld, &info)


cdef inline bint posv(blas_int n, double* a, blas_int ld, double* x) noexcept nogil:
    """x = a^-1 x, overwriting a. False if a is not positive definite."""
    cdef blas_int info, one = 1
    lapack.dposv("L", &n, &one, a, &ld, x, &n, &info)
    return info == 0


cdef inline bint potrf(blas_int n, double* a, blas_int ld) noexcept nogil:
    """a = its Cholesky factor. False if a is not positive definite."""
    cdef blas_int info
    lapack.dpotrf("L", &n, a, &ld, &info)
    return info == 0


cdef inline void single_syrk(
    char* op, blas_int n, blas_int k, const float* a, blas_int lda, float kept, float* c,
    blas_int ldc,
) noexcept nogil:
    """The lower triangle of c = kept c + op(a) op(a)', where op(a) is n x k."""
    cdef float one = 1
    blas.ssyrk("L", op, &n, &k, &one, <float*>a, &lda, &kept, c, &ldc)
