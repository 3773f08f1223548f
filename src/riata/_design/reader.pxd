from libc.stdint cimport int32_t

from riata._kernels.memory cimport Workspace
from riata._kernels.simd cimport Line
from riata._design.stored cimport StoredDesign


cdef class RowReader(Workspace):
    cdef StoredDesign design
    cdef Py_ssize_t longest  # the most entries in a row
    cdef double* values
    cdef int32_t* indices

    cdef Line row(self, Py_ssize_t i) noexcept nogil
    cdef void prefetch(self, Py_ssize_t i) noexcept nogil
    cdef void add_ahead(
        self, Line x, double amount, double* out, Py_ssize_t following, Py_ssize_t later,
    ) noexcept nogil
