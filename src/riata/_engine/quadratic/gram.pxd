from libc.stdint cimport int32_t, int64_t

from riata._engine.quadratic.hessian cimport Hessian


cdef class GramHessian(Hessian):
    cdef object owner
    cdef double* matrix
    cdef Py_ssize_t ld, matrix_step  # the step is 0 where the outputs share one matrix


cdef class SparseGramHessian(Hessian):
    cdef object owner
    cdef const int64_t* start
    cdef const int32_t* rows
    cdef const double* values
    cdef const double* means
