from riata._kernels.memory cimport Workspace


cdef enum:
    MEMORY = 8


cdef class Anderson(Workspace):
    cdef Py_ssize_t size, extra, count
    cdef double* history  # a row per iterate: its scaled move, the point, and the extra numbers
    cdef double products[MEMORY][MEMORY]

    cdef int restart(self, Py_ssize_t size, Py_ssize_t extra) except -1 nogil
    cdef bint extrapolate(
        self, const double* before, const double* metric, double* point, double* extra,
    ) noexcept nogil
    cdef void retreat(self, double* point, double* extra) noexcept nogil
    cdef const double* last_point(self) noexcept nogil
