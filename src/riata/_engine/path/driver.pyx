"""Runs the searches of several teams side by side, with one scan of X for all of them."""

from riata._design.design cimport SCAN
from riata._kernels.memory cimport address, item_at
from riata._kernels.crew cimport Job
from riata._kernels.runner cimport Runner
from riata._engine.path.search cimport Search
from riata._engine.problem.problem cimport Problem


cdef class Driver:
    """`progress(done)` is told the share of the work that is done."""

    def __init__(self, searches, Runner runner, progress=None):
        self.searches, self.size, self.progress = tuple(searches), len(searches), progress
        self.design, self.scans = (<Search?>searches[0]).team.working_set.design, Batch(runner)

    def alpha_max(self):
        """Of the first problem."""
        cdef Search search = self.searches[0]
        with nogil:
            self.start()
            alpha = search.alpha_max(self.scans)
        return alpha

    def run(self, alphas):
        """Solve each problem at the decreasing `alphas`, into its record."""
        values, count = <double*>address(alphas), <Py_ssize_t>len(alphas)
        with nogil:
            self.follow(values, count)

    def records(self):
        """What each problem has recorded so far, as `Record.arrays` gives it."""
        teams = [(<Search>search).team.problems for search in self.searches]
        return [(<Problem>problem).record.arrays() for team in teams for problem in team]

    cdef int start(self) except -1 nogil:
        if not self.started:
            for i in range(self.size):
                (<Search>item_at(self.searches, i)).start(self.scans)
            scan(self)
            each(self, admit_initial)
        self.started = True
        return 0

    cdef int follow(self, const double* alphas, Py_ssize_t count) except -1 nogil:
        self.start()
        self.alphas, self.count, self.started = alphas, count, False
        while commit(self):
            each(self, solve_block)
            for i in range(self.size):
                if is_running(self, i):
                    (<Search>item_at(self.searches, i)).queue_scan(self.scans)
            scan(self)
            each(self, verify_block)
        return 0


cdef inline int each(Driver driver, Job job) except -1 nogil:
    return driver.scans.runner.run_long(job, <void*>driver, driver.size)


cdef inline bint is_running(Driver driver, Py_ssize_t i) noexcept nogil:
    return (<Search>item_at(driver.searches, i)).block.first < driver.count


cdef int scan(Driver driver) except -1 nogil:
    return driver.design.apply(SCAN, driver.scans) if driver.scans.count else 0


cdef int admit_initial(void* driver, Py_ssize_t i) except -1 nogil:
    return (<Search>item_at((<Driver>driver).searches, i)).admit_initial()


cdef int solve_block(void* driver, Py_ssize_t i) except -1 nogil:
    if is_running(<Driver>driver, i):
        search = item_at((<Driver>driver).searches, i)
        (<Search>search).solve_block((<Driver>driver).alphas, (<Driver>driver).count)
    return 0


cdef int verify_block(void* driver, Py_ssize_t i) except -1 nogil:
    if is_running(<Driver>driver, i):
        (<Search>item_at((<Driver>driver).searches, i)).verify_block()
    return 0


cdef bint commit(Driver driver) except -1 nogil:
    """Record what is verified, and say whether any alphas are left."""
    cdef Py_ssize_t done = 0
    for i in range(driver.size):
        search = item_at(driver.searches, i)
        if not (<Search>search).commit_block():
            driver.count = min(driver.count, (<Search>search).block.first)
    for i in range(driver.size):
        done += min((<Search>item_at(driver.searches, i)).block.first, driver.count)
    if driver.progress is not None and done:
        report(driver, <double>done / (driver.size * driver.count))
    return done < driver.size * driver.count


cdef int report(Driver driver, double done) except -1 with gil:
    driver.progress(done)
    return 0
