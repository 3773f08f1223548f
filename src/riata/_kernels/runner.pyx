"""Threads and Ctrl-C, for code that has released the GIL."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport time
from libc.math cimport fabs

from concurrent import futures
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread

cdef double POLL_SECONDS = 0.1  # beside a busy thread, taking the GIL costs milliseconds


class Pool:
    """Threads that share a queue of jobs.

    `ThreadPoolExecutor` fails if a thread cannot start, and once the main thread has ended.
    """

    def __init__(self, prepare):
        self.prepare, self.queue, self.threads = prepare, SimpleQueue(), []

    def grow(self, size):
        """Start threads up to this number, or as far as the system allows."""
        with suppress(RuntimeError):
            while len(self.threads) < size:
                thread = Thread(None, serve, "riata", (self.queue, self.prepare), daemon=True)
                thread.start()
                self.threads.append(thread)

    def close(self):
        self.queue.put(None)
        for thread in self.threads:
            thread.join()

    def __del__(self):
        self.queue.put(None)


def serve(queue, prepare):
    prepare()
    for work in iter(queue.get, None):
        attempt(*work)
        work = None  # an idle thread must keep neither the job's arrays nor its pool alive
    queue.put(None)  # for the next thread


def attempt(job, function, item):
    if job.set_running_or_notify_cancel():
        try:
            job.set_result(function(item))
        except BaseException as error:
            job.set_exception(error)


cdef class Runner:
    """Runs numbered jobs on up to `n_threads` threads, which live until `close`.

    Callers split work by its size alone, so results do not depend on the number of threads.
    """

    def __init__(self, int n_threads=1, bint interruptible=True):
        self.n_threads, self.interruptible, self.last_poll = n_threads, interruptible, time()

    @staticmethod
    def prepare_thread():
        """Called in each new thread, before its first job."""

    def close(self):
        if self.pool is not None:
            self.pool.close()
        self.pool = None

    def map(self, function, items):
        """`function` of each item, in order. One failure, or Ctrl-C, stops them all."""
        if self.n_threads == 1 or self.busy or len(items) < 2:
            return [function(item) for item in items]
        if self.pool is None:
            self.pool = Pool(self.prepare_thread)
        self.pool.grow(min(self.n_threads, len(items)))
        if not self.pool.threads:
            return [function(item) for item in items]
        self.busy, jobs = True, []
        try:
            for item in items:
                jobs.append(futures.Future())
                self.pool.queue.put((jobs[-1], function, item))
            for job in futures.as_completed(jobs):
                job.result()
            return [job.result() for job in jobs]
        finally:
            self.cancelled = True
            futures.wait([job for job in jobs if not job.cancel()])  # they use the caller's memory
            self.busy = self.cancelled = False

    cdef int run(self, Job job, void* context, Py_ssize_t count) except -1 nogil:
        if self.n_threads > 1 and not self.busy and count > 1:
            return run_in_pool(self, job, context, count)
        for number in range(count):
            job(context, number)
        return 0

    cdef int poll(self) except -1 nogil:
        """Raise if the work is to stop. Cheap enough to call for each sweep or tile."""
        if self.interruptible and (self.cancelled or fabs(time() - self.last_poll) > POLL_SECONDS):
            check_signals(self)
        return 0


cdef int run_in_pool(Runner runner, Job job, void* context, Py_ssize_t count) except -1 with gil:
    def call(Py_ssize_t number):
        with nogil:
            job(context, number)

    runner.map(call, range(count))
    return 0


cdef int check_signals(Runner runner) except -1 with gil:
    runner.last_poll = time()
    if runner.cancelled:
        raise futures.CancelledError
    return PyErr_CheckSignals()
