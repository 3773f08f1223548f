from riata._kernels.crew cimport Crew, Job


cdef class Runner:
    cdef readonly int n_threads
    cdef bint interruptible
    cdef size_t caller  # the thread whose jobs are running, or 0
    cdef double started, last_poll
    cdef Crew crew

    cdef int run(self, Job job, void* context, Py_ssize_t count) except -1 nogil
    cdef int run_long(self, Job job, void* context, Py_ssize_t count) except -1 nogil
    cdef int poll(self) except -1 nogil


cdef inline bint has_spare_threads(Runner runner) noexcept nogil:
    """Jobs that start jobs of their own do those themselves."""
    return runner.n_threads > 1 and not runner.caller


cdef inline Py_ssize_t parts_for(double most) noexcept nogil:
    """The largest power of two up to `most`, and at least 1: it shares out evenly among cores."""
    cdef Py_ssize_t parts = 1
    while 2 * parts <= most:
        parts *= 2
    return parts
