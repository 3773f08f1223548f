from libc.stdint cimport int32_t

from riata._core.memory cimport Workspace
from riata._core.simd cimport Line
from riata._core.stored cimport StoredDesign


cdef class RowReader(Workspace):
    cdef StoredDesign design
    cdef double* values
    cdef int32_t* indices

    cdef Line row(self, Py_ssize_t i) noexcept nogil
