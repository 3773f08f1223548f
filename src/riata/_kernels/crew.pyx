"""Helper threads that take numbered jobs from one calling thread, without the GIL.

The caller works too, and waits only for jobs that a helper has begun. So it needs no helper that is
asleep, that could not start, or that a `fork` between two runs of jobs has left behind.
"""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.pythread cimport PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock
from cpython.time cimport monotonic

from contextlib import suppress
from threading import Thread

cdef extern from * nogil:
    """
    #define shared_load(place) __atomic_load_n(place, __ATOMIC_SEQ_CST)
    #define shared_swap(place, value) __atomic_exchange_n(place, value, __ATOMIC_SEQ_CST)
    #define shared_add(place, value) __atomic_fetch_add(place, value, __ATOMIC_SEQ_CST)
    #define acquire_within(lock, microseconds) PyThread_acquire_lock_timed(lock, microseconds, 0)
    #ifdef _WIN32
    __declspec(dllimport) int __stdcall SwitchToThread(void);
    #define give_way SwitchToThread
    #else
    #include <sched.h>
    #define give_way sched_yield
    #endif
    """
    int give_way()  # to any other thread that wants this core
    int64_t shared_load(int64_t* place)
    int64_t shared_swap(int64_t* place, int64_t value)  # these two return the old value
    int64_t shared_add(int64_t* place, int64_t value)
    bint acquire_within(PyThread_type_lock lock, long long microseconds)

cdef enum:
    FOREVER = -1

cdef double SPIN_SECONDS = 3e-4  # before a thread sleeps: waking it takes longer than a small job

ctypedef bint (*Condition)(Crew crew) noexcept nogil
# A `Job` whose exception is left pending, for `fail` to take.
ctypedef int (*UncheckedJob)(void* context, Py_ssize_t number) noexcept nogil


cdef class Crew:
    def __cinit__(self, Py_ssize_t most_threads):
        self.threads, self.seats = [], <Seat*>PyMem_Malloc(most_threads * sizeof(Seat))
        if not self.seats:
            raise MemoryError
        add_seat(self)

    def __dealloc__(self):
        for seat in range(self.n_seats):
            PyThread_free_lock(self.seats[seat].bell)
        PyMem_Free(self.seats)

    cdef int hire(self, Py_ssize_t n_threads, prepare) except -1:
        """Start helpers, as far as the system allows. Each first calls `prepare`."""
        with suppress(RuntimeError):
            while self.n_seats < n_threads:
                add_seat(self)  # which stays empty if its thread does not start
                thread = Thread(None, serve, "riata", (self, self.n_seats - 1, prepare))
                thread.daemon = True
                thread.start()
                self.threads.append(thread)
        return 0

    cdef void post(self, Job job, void* context, int64_t first, int64_t last) noexcept nogil:
        """Offer the jobs from `first` up to `last`. The caller must then `work` and `wait`."""
        self.job, self.context, self.front, self.back = job, context, first, last
        self.unfinished = last - first
        shared_swap(&self.unclaimed, last - first)
        for seat in range(1, min(self.n_seats, last - first)):
            ring(self.seats + seat)

    cdef void work(self, bint is_caller) noexcept nogil:
        """Do jobs until all are claimed.

        The caller starts at the front and the helpers at the back, so that from one pass to the
        next the same data tends to meet the same core's cache.
        """
        while shared_add(&self.unclaimed, -1) > 0:
            number = shared_add(&self.front, 1) if is_caller else shared_add(&self.back, -1) - 1
            if not self.is_cancelled() and (<UncheckedJob>self.job)(self.context, number) < 0:
                self.fail()
            if shared_add(&self.unfinished, -1) == 1:
                ring(self.seats)

    cdef bint wait(self, double seconds) noexcept nogil:
        """For at most about so long. Says whether all jobs have ended."""
        rest(self, self.seats, is_finished, <long long>(seconds * 1e6))
        return is_finished(self)

    cdef void fail(self) noexcept nogil:
        """Take over the exception that this thread has just raised, and cancel the other jobs."""
        take_error(self, shared_swap(&self.has_failed, True) == 0)

    cdef bint is_cancelled(self) noexcept nogil:
        return shared_load(&self.has_failed)

    cdef int raise_failure(self) except -1 nogil:
        """Call when all jobs have ended."""
        if shared_swap(&self.has_failed, False):
            with gil:
                raise pop_error(self)
        return 0

    cdef void dismiss(self) noexcept nogil:
        shared_swap(&self.is_dismissed, True)
        for seat in range(1, self.n_seats):
            ring(self.seats + seat)


def serve(Crew crew, Py_ssize_t seat, prepare):
    prepare()
    with nogil:
        while not shared_load(&crew.is_dismissed):
            crew.work(False)
            rest(crew, crew.seats + seat, is_wanted, FOREVER)


cdef int add_seat(Crew crew) except -1:
    bell = PyThread_allocate_lock()
    if not bell:
        raise MemoryError
    acquire_within(bell, FOREVER)
    crew.seats[crew.n_seats] = Seat(bell, False)
    crew.n_seats += 1
    return 0


cdef bint is_wanted(Crew crew) noexcept nogil:
    return shared_load(&crew.unclaimed) > 0 or shared_load(&crew.is_dismissed)


cdef bint is_finished(Crew crew) noexcept nogil:
    return shared_load(&crew.unfinished) == 0


cdef void rest(Crew crew, Seat* seat, Condition is_over, long long microseconds) noexcept nogil:
    """Spin and then sleep, until the condition may hold. Whoever makes it so must `ring`."""
    start = monotonic()
    while monotonic() - start < SPIN_SECONDS:
        if is_over(crew):
            return
        give_way()
    shared_swap(&seat.is_asleep, True)
    if is_over(crew) or not acquire_within(seat.bell, microseconds):
        if not shared_swap(&seat.is_asleep, False):  # a ring is on its way, and must be taken
            acquire_within(seat.bell, FOREVER)


cdef inline void ring(Seat* seat) noexcept nogil:
    if shared_load(&seat.is_asleep) and shared_swap(&seat.is_asleep, False):
        PyThread_release_lock(seat.bell)


cdef int pending_error() except -1:
    return -1


cdef void take_error(Crew crew, bint is_first) noexcept with gil:
    try:
        pending_error()
    except BaseException as error:
        # Ctrl-C prevails, since the caller may catch another failure and go on.
        if (is_first and crew.error is None) or not isinstance(error, Exception):
            crew.error = error


cdef object pop_error(Crew crew):
    error, crew.error = crew.error, None
    return error
