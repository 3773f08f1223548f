from riata._design.design cimport Batch, Design


cdef class Driver:
    cdef tuple searches
    cdef Py_ssize_t size, count
    cdef Design design
    cdef Batch scans
    cdef const double* alphas
    cdef bint started
    cdef object progress

    cdef int start(self) except -1 nogil
    cdef int follow(self, const double* alphas, Py_ssize_t count) except -1 nogil
