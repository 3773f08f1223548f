from libc.stdint cimport int32_t, int64_t, uint8_t

from riata._design.design cimport Design
from riata._kernels.memory cimport Workspace


cdef class Candidates(Workspace):
    cdef Py_ssize_t count
    cdef int32_t* units
    cdef double* strengths
    cdef int64_t* keys
    cdef uint8_t* listed  # by unit

    cdef int add(self, Py_ssize_t unit, double strength) except -1 nogil
    cdef void clear(self) noexcept nogil
    cdef Py_ssize_t count_above(self, double strength) noexcept nogil
    cdef double strongest(self) noexcept nogil
    cdef int sort_by_entries(self, Design design) except -1 nogil
    cdef void keep_strongest(self, Py_ssize_t most) noexcept nogil
