from libc.math cimport fabs

from riata._design.design cimport Batch, Design
from riata._kernels.memory cimport Workspace


cpdef enum:
    # Standard deviations, past which a mean is taken off a copy of its column. By Chebyshev's
    # inequality such a column is nearly full, so a sparse copy loses little.
    LARGE_MEAN = 4


cdef class Moments(Workspace):
    cdef Design design
    cdef object owner
    cdef const double* weights
    cdef readonly bint centred, measured
    cdef bint uniform
    cdef double* mean
    cdef double* deviation
    cdef double* reach  # bounds |score| per unit of the norm of a residual, rounding included

    cdef int measure(self, const double* target, double* scores, Batch batch) except -1 nogil


cdef inline double shift(Moments moments, Py_ssize_t j) noexcept nogil:
    """What to take off column j when it is copied, so that its mean costs no digits."""
    if moments.centred and fabs(moments.mean[j]) > LARGE_MEAN * moments.deviation[j]:
        return moments.mean[j]
    return 0


cdef Design empty_view(Design design)
cdef bint is_uniform(Py_ssize_t n, const double* weights) noexcept nogil
cdef Py_ssize_t heaviest_row(Py_ssize_t n, const double* weights) noexcept nogil
cdef int check_variance(Py_ssize_t j, double variance, bint varies) except -1 nogil
