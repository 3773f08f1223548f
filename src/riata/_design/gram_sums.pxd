from libc.stdint cimport int64_t

from riata._design.columns cimport Columns
from riata._kernels.memory cimport Vector, Workspace
from riata._kernels.runner cimport Runner


cdef class GramSums(Workspace):
    cdef Columns columns
    cdef Runner runner
    cdef Py_ssize_t n_layers
    cdef const double** weights
    cdef Py_ssize_t panel_first, panel_size  # the rows of the Gram matrix that `sums` holds
    cdef double* sums
    cdef double* scratch

    cdef int begin(
        self, Py_ssize_t first, Py_ssize_t n_layers, const double** weights,
    ) except -1 nogil
    cdef int next_row(self, Py_ssize_t j, Vector* layers) except -1 nogil
    cdef double cost(self, Py_ssize_t first, Py_ssize_t n_layers) noexcept nogil
    cdef void forget(self) noexcept nogil


cdef class SparseGramSums(GramSums):
    cdef Py_ssize_t n_copied  # the columns that the rows hold
    cdef int64_t* spans       # where each row starts and ends in `entries`
    cdef int64_t* gains       # by row
    cdef void* entries
