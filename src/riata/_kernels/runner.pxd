ctypedef int (*Job)(void* context, Py_ssize_t number) except -1 nogil


cdef class Runner:
    cdef readonly int n_threads
    cdef bint interruptible, busy, cancelled
    cdef double last_poll
    cdef object pool

    cdef int run(self, Job job, void* context, Py_ssize_t count) except -1 nogil
    cdef int poll(self) except -1 nogil
