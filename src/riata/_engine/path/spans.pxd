from libc.stdint cimport int32_t, uint8_t, uint16_t

from riata._kernels.memory cimport Workspace
from riata._design.moments cimport Moments
from riata._penalties.penalty cimport Penalty


cdef class Spans(Workspace):
    cdef Py_ssize_t n_features
    cdef uint16_t* tiers

    cdef int measure(self, Moments moments, Penalty penalty) except -1 nogil
    cdef void mark(self, uint16_t least, const uint8_t* holds, uint8_t* wanted) noexcept nogil
    cdef Py_ssize_t select(
        self, uint16_t least, Py_ssize_t first, Py_ssize_t count, int32_t* out,
    ) noexcept nogil


cdef uint16_t least_tier(double alpha, Py_ssize_t n, const double* scaled) noexcept nogil
