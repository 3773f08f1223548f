"""Threads and Ctrl-C, for code that has released the GIL."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport monotonic

cdef extern from "pythread.h" nogil:
    unsigned long PyThread_get_thread_ident()

cdef double POLL_SECONDS = 0.1  # beside a busy thread, taking the GIL costs milliseconds
cdef double HIRING_SECONDS = 3e-3  # a call that ends sooner would not repay starting threads

ctypedef int (*UncheckedPoll)(Runner runner) noexcept nogil  # leaves its exception pending


class Cancelled(Exception):
    """Ends a job after another has failed. The caller sees only that failure."""


@cython.no_gc_clear
cdef class Runner:
    """Runs numbered jobs on up to `n_threads` threads, whose helpers live until `close`.

    Callers split work by its size alone, so results do not depend on the number of threads.
    One job's failure, or Ctrl-C, stops them all.
    """

    def __init__(self, int n_threads=1, bint interruptible=True):
        self.n_threads, self.interruptible = n_threads, interruptible
        self.started = self.last_poll = monotonic()

    def __dealloc__(self):
        if self.crew is not None:
            self.crew.dismiss()

    @staticmethod
    def prepare_thread():
        """Called in each new thread, before its first job."""

    def close(self):
        crew, self.crew = self.crew, None
        if crew is not None:
            crew.dismiss()
            for thread in crew.threads:
                thread.join()

    def map(self, function, items):
        """`function` of each item, in order."""
        if not has_spare_threads(self) or len(items) < 2:
            return [function(item) for item in items]
        results = list(items)
        work, count = (function, results), <Py_ssize_t>len(results)
        with nogil:
            self.run_long(map_one, <void*>work, count)
        return results

    cdef int run(self, Job job, void* context, Py_ssize_t count) except -1 nogil:
        """For jobs that may be short, and so get helpers only once the call has proved long."""
        for number in range(count):
            if has_spare_threads(self) and number + 1 < count:
                if self.crew is not None or monotonic() - self.started > HIRING_SECONDS:
                    return share(self, job, context, number, count)
            job(context, number)
        return 0

    cdef int run_long(self, Job job, void* context, Py_ssize_t count) except -1 nogil:
        if has_spare_threads(self) and count > 1:
            return share(self, job, context, 0, count)
        return self.run(job, context, count)

    cdef int poll(self) except -1 nogil:
        """Raise if the work is to stop. Cheap enough to call for each sweep or tile."""
        if self.caller and self.crew.is_cancelled():
            with gil:
                raise Cancelled
        return poll_signals(self)


cdef int share(
    Runner runner, Job job, void* context, Py_ssize_t first, Py_ssize_t last,
) except -1 nogil:
    n_threads = min(runner.n_threads, last - first)
    if runner.crew is None or runner.crew.n_seats < n_threads:
        hire(runner, n_threads)
    runner.caller = PyThread_get_thread_ident()
    runner.crew.post(job, context, first, last)
    runner.crew.work(True)
    while not runner.crew.wait(POLL_SECONDS):  # even after a failure: jobs use the caller's memory
        if (<UncheckedPoll>poll_signals)(runner) < 0:
            runner.crew.fail()
    runner.caller = 0
    return runner.crew.raise_failure()


cdef int hire(Runner runner, Py_ssize_t n_threads) except -1 with gil:
    if runner.crew is None:
        runner.crew = Crew(runner.n_threads)
    return runner.crew.hire(n_threads, runner.prepare_thread)


cdef int map_one(void* work, Py_ssize_t number) except -1 with gil:
    function, results = <tuple>work
    results[number] = function(results[number])
    return 0


cdef int poll_signals(Runner runner) except -1 nogil:
    if not runner.interruptible or monotonic() - runner.last_poll < POLL_SECONDS:
        return 0
    if runner.caller and runner.caller != PyThread_get_thread_ident():  # helpers get no signals
        return 0
    runner.last_poll = monotonic()
    with gil:
        return PyErr_CheckSignals()
