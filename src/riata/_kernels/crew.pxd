from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t


ctypedef int (*Job)(void* context, Py_ssize_t number) except -1 nogil


cdef struct Seat:  # where one thread sleeps
    PyThread_type_lock bell  # held, until another thread rings it
    int64_t is_asleep


cdef class Crew:
    cdef Seat* seats  # the caller's, and then each helper's
    cdef Py_ssize_t n_seats
    cdef list threads
    cdef object error  # the first that a job raised

    # The work in hand. `post` publishes it by its atomic store to `unclaimed`.
    cdef Job job
    cdef void* context
    cdef int64_t unclaimed, unfinished, front, back, has_failed, is_dismissed

    cdef int hire(self, Py_ssize_t n_threads, prepare) except -1
    cdef void post(self, Job job, void* context, int64_t first, int64_t last) noexcept nogil
    cdef void work(self, bint is_caller) noexcept nogil
    cdef bint wait(self, double seconds) noexcept nogil
    cdef void fail(self) noexcept nogil
    cdef bint is_cancelled(self) noexcept nogil
    cdef int raise_failure(self) except -1 nogil
    cdef void dismiss(self) noexcept nogil
