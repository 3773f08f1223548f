from libc.stdint cimport int32_t, int64_t

from riata._core.hessian cimport ColumnHessian, Hessian


cdef class GramHessian(Hessian):
    cdef object owner
    cdef double* matrix
    cdef Py_ssize_t ld, matrix_step  # the step is 0 where the outputs share one matrix

    cdef int catch_up(self, ColumnHessian columns) except -1 nogil
    cdef double cost_to_catch_up(self, ColumnHessian columns) noexcept nogil


cdef class SparseGramHessian(Hessian):
    cdef object owner
    cdef const int64_t* start
    cdef const int32_t* rows
    cdef const double* values
    cdef const double* means


cdef double gram_sweep_cost(Py_ssize_t size, Py_ssize_t n_moved, Py_ssize_t outputs) noexcept nogil
