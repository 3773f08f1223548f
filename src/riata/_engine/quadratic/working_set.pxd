from libc.stdint cimport int32_t, uint8_t

from riata._design.columns cimport Columns
from riata._design.design cimport Batch, Design
from riata._design.gram_sums cimport GramSums
from riata._kernels.memory cimport Workspace
from riata._design.moments cimport Moments
from riata._penalties.penalty cimport Penalty, unit_of


cdef class WorkingSet(Workspace):
    cdef Design design  # None where a Gram matrix stands for all features
    cdef Design matrix  # the columns of the slots, each less its shift
    cdef Columns columns  # None unless they are copies
    cdef bint holds_all
    cdef bint is_frugal  # with vectors that have an entry for each row; see `has_short_rows`
    cdef GramSums gram_sums
    cdef Batch batch
    cdef Moments moments
    cdef Penalty penalty
    cdef Py_ssize_t size, n_units, limit
    cdef int32_t* features
    cdef double* shifts
    cdef uint8_t* holds  # by unit

    cdef int reset(self) except -1 nogil
    cdef int admit(self, Py_ssize_t count, const int32_t* units) except -1 nogil
    cdef int keep(self, const uint8_t* kept) except -1 nogil
    cdef void release(self, Py_ssize_t count, const int32_t* units) noexcept nogil


cdef inline Py_ssize_t unit_in(WorkingSet held, Py_ssize_t slot) noexcept nogil:
    return unit_of(held.penalty, held.features[slot])
