from libc.stdint cimport int32_t

from riata._kernels.memory cimport Workspace
from riata._kernels.simd cimport Line
from riata._design.stored cimport StoredDesign


cdef class RowReader(Workspace):
    cdef StoredDesign design
    cdef double* values
    cdef int32_t* indices

    cdef Line row(self, Py_ssize_t i) noexcept nogil
    cdef void prefetch(self, Py_ssize_t i) noexcept nogil
