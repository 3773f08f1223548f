from libc.stdint cimport uint8_t

from riata._engine.quadratic.gram cimport GramHessian
from riata._engine.quadratic.hessian cimport ColumnHessian, Hessian
from riata._kernels.memory cimport Vector
from riata._kernels.simd cimport SWEEP_LANES


cdef enum:
    LARGEST_TRIANGLE = 5792  # rows, which is 128 MiB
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
    cdef int fill(self, Py_ssize_t first) except -1 nogil
    cdef double cost_to_catch_up(self) noexcept nogil


cdef inline Py_ssize_t row_start(Py_ssize_t slot) noexcept nogil:
    """In one layer, with rows padded to a multiple of four for the sake of vector loads."""
    return 4 * (slot // 4 + 1) * (slot // 4 * 2 + slot % 4)


cdef inline double* row(TriangleHessian gram, Py_ssize_t slot, Py_ssize_t k) noexcept nogil:
    if gram.columns.n_weights == 1:
        return gram.rows + row_start(slot)
    return gram.rows + gram.columns.n_weights * row_start(slot) + k * 4 * (slot // 4 + 1)


cdef void set_row(TriangleHessian gram, Py_ssize_t slot, Py_ssize_t k, Vector sums) noexcept nogil
cdef double triangle_sweep_cost(
    Py_ssize_t size, Py_ssize_t n_moved, Py_ssize_t outputs,
) noexcept nogil
