from riata._design.design cimport Batch
from riata._engine.path.selector cimport Selector
from riata._engine.path.team cimport Block, Team


cdef class Search:
    cdef Team team
    cdef Selector selector
    cdef Block block  # the alphas before it are recorded
    cdef object callback

    cdef int start(self, Batch scans) except -1 nogil
    cdef int admit_initial(self) except -1 nogil
    cdef int solve_block(self, const double* alphas, Py_ssize_t count) except -1 nogil
    cdef int queue_scan(self, Batch scans) except -1 nogil
    cdef int verify_block(self) except -1 nogil
    cdef bint commit_block(self) except -1 nogil
    cdef double alpha_max(self, Batch scans) except -1 nogil
