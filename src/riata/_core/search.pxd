from libc.stdint cimport uint8_t

from riata._core.candidates cimport Candidates
from riata._core.design cimport Batch
from riata._core.memory cimport Workspace
from riata._core.problem cimport Problem
from riata._core.team cimport Team
from riata._core.working_set cimport WorkingSet


cdef class Search(Workspace):
    cdef Team team
    cdef WorkingSet working_set, copies
    cdef tuple screens
    cdef Candidates entrants, suspects
    cdef const double* alphas
    cdef Py_ssize_t first, last  # the block of alphas in hand; those before it are recorded
    cdef Py_ssize_t n_attempted  # the alphas before this one have residuals
    cdef Py_ssize_t n_used       # units that are not zero, as of the last plan
    cdef Py_ssize_t pruned_size  # of the working set, when it was last pruned and filled again
    cdef uint8_t* used           # by slot
    cdef bint scouting, wants_scan
    cdef double* scores
    cdef object callback

    cdef int start(self, Batch scans) except -1 nogil
    cdef int admit_initial(self) except -1 nogil
    cdef int solve_block(self, const double* alphas, Py_ssize_t count) except -1 nogil
    cdef int queue_scan(self, Batch scans) except -1 nogil
    cdef int verify_block(self) except -1 nogil
    cdef bint commit_block(self) except -1 nogil
    cdef double alpha_max(self, Batch scans) except -1 nogil
