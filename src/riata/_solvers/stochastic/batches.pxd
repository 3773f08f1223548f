from libc.stdint cimport int32_t, uint8_t

from riata._kernels.memory cimport Workspace
from riata._design.reader cimport RowReader
from riata._kernels.simd cimport Line


cdef class BatchSums(Workspace):
    cdef RowReader reader
    cdef object owner
    cdef Py_ssize_t n_features, count, n_common
    cdef const double* shifts
    cdef const double* scales
    cdef const double* shares
    cdef bint has_rare
    cdef uint8_t* visible  # by feature: it is awake, or its coefficient is not 0
    cdef uint8_t* waiting  # by feature: it is rare, awake and not yet listed
    cdef int32_t* listed   # the common features, then the rare ones of this batch
    cdef double* sums      # by feature, and last the intercept's
    cdef int32_t* indices  # of a row's visible entries
    cdef double* values

    cdef void wake(self, const double* point, const double* moved) noexcept nogil
    cdef Line row(self, Py_ssize_t i) noexcept nogil
    cdef double level(self, const double* point) noexcept nogil
    cdef void add(self, Line x, double amount) noexcept nogil
    cdef double take(self, Py_ssize_t j) noexcept nogil
    cdef void finish(self) noexcept nogil
