from libc.stdint cimport int32_t

from riata._design.gram_sums cimport GramSums
from riata._engine.quadratic.triangle cimport TriangleHessian


cdef class ThinTriangle(TriangleHessian):
    cdef GramSums sums     # of a copy of the kept rows
    cdef Py_ssize_t n_kept
    cdef int32_t* kept
    cdef double* thinned   # a weight for each row of X
    cdef double* compact   # and for each kept row

    cdef bint thin(self, const double* weights, const double* curvature) except -1 nogil
