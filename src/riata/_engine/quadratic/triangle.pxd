from libc.stdint cimport uint8_t

from riata._engine.quadratic.gram cimport GramHessian
from riata._engine.quadratic.hessian cimport ColumnHessian, Hessian
from riata._kernels.simd cimport SWEEP_LANES


cdef enum:
    SMALL_GRAM = 192  # quicker as a square, and always worth building for a path


cdef class TriangleHessian(Hessian):
    cdef ColumnHessian columns
    cdef GramHessian square  # the same matrix, while it is small
    cdef double* rows
    cdef void* peers[SWEEP_LANES]  # those that catch up together, itself included
    cdef Py_ssize_t n_peers

    cdef void* quickest(self) noexcept nogil
    cdef int keep(self, const uint8_t* kept) except -1 nogil
    cdef int catch_up(self) except -1 nogil
    cdef double cost_to_catch_up(self) noexcept nogil


cdef double triangle_sweep_cost(
    Py_ssize_t size, Py_ssize_t n_moved, Py_ssize_t outputs,
) noexcept nogil
