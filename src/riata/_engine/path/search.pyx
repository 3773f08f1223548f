"""The working-set loop of one team, a block of alphas at a time. A `Driver` takes it round.

1. Admit the features that the block is expected to need.
2. Solve the block's alphas on the working set.
3. Look for features outside it that violate the KKT conditions.
4. Record the solutions up to the first that has violators. Admit those, and go on from there.
"""

from libc.math cimport INFINITY

from riata._engine.path.selector cimport is_complete
from riata._engine.path.team cimport member
from riata._engine.problem.certificate cimport certify
from riata._engine.problem.history cimport MAX_BLOCK, Attempt
from riata._engine.problem.problem cimport Problem, attempt_at, is_exhausted
from riata._engine.problem.stopping cimport watch_path


cdef class Search:
    """`callback(n_iter, objective, gap)` is called at each check, and stops the fit by a True."""

    def __init__(self, Selector selector, callback=None):
        self.selector, self.team, self.callback = selector, selector.team, callback
        if callback is not None:
            self.team.observer, self.team.observer_context = observe, <void*>self

    cdef int start(self, Batch scans) except -1 nogil:
        self.block.first = self.block.last = 0
        self.team.stopped = False
        self.team.working_set.reset()
        for i in range(self.team.size):
            (<Problem>member(self.team, i)).restart()
            watch_path(<Problem>member(self.team, i))
        return self.selector.start(scans)

    cdef int admit_initial(self) except -1 nogil:
        self.selector.admit_initial()
        self.team.grow()
        for i in range(self.team.size):
            (<Problem>member(self.team, i)).set_initial()
        return 0

    cdef int solve_block(self, const double* alphas, Py_ssize_t count) except -1 nogil:
        cdef bint spares_memory = self.team.working_set.is_frugal
        most_alphas = 1 if spares_memory else <Py_ssize_t>MAX_BLOCK
        self.block = Block(alphas, self.block.first, min(self.block.first + most_alphas, count))
        self.selector.is_scouting = False
        if not is_complete(self.selector):
            self.selector.plan(&self.block)
        if spares_memory:
            for i in range(self.team.size):
                reuse_residual(<Problem>member(self.team, i), self.block.first)
        if self.selector.is_scouting:
            alpha, most = self.selector.scouting_alpha, self.selector.scouting_iterations
            self.team.scout(self.block.first, alpha, most)
        else:
            for index in range(self.block.first, self.block.last):
                self.team.solve(index, alphas[index])
        if not is_complete(self.selector):
            self.selector.screen(self.block, self.block.last == count)
        return 0

    cdef int queue_scan(self, Batch scans) except -1 nogil:
        return 0 if is_complete(self.selector) else self.selector.queue_scan(self.block, scans)

    cdef int verify_block(self) except -1 nogil:
        if not is_complete(self.selector):
            self.selector.find_violators(self.block)
        if self.selector.is_scouting:
            return 0
        for i in range(self.team.size):
            for index in range(self.block.first, self.block.last):
                verify(self.team, <Problem>member(self.team, i), index)
        return self.selector.admit_violators()

    cdef bint commit_block(self) except -1 nogil:
        """Record what is verified. False if the path must end because of `max_features`."""
        while self.block.first < self.block.last:
            for i in range(self.team.size):
                if not attempt_at(<Problem>member(self.team, i), self.block.first).verified:
                    return True
            for i in range(self.team.size):
                if not (<Problem>member(self.team, i)).commit(self.block.first):
                    return False
            self.block.first += 1
        return True

    cdef double alpha_max(self, Batch scans) except -1 nogil:
        """Of the first problem, once its unpenalised features have been fitted."""
        return find_alpha_max(self, <Problem>member(self.team, 0), scans)


cdef void reuse_residual(Problem problem, Py_ssize_t index) noexcept nogil:
    """Give this attempt the room of the last but one, whose forecast has been made."""
    cdef Attempt* new = attempt_at(problem, index)
    if index >= 2 and not new.residual:
        old = attempt_at(problem, index - 2)
        new.residual, old.residual = old.residual, NULL


cdef int verify(Team team, Problem problem, Py_ssize_t index) except -1 nogil:
    attempt = attempt_at(problem, index)
    attempt.verified = attempt.outside == 0
    if not attempt.verified and (is_exhausted(problem, attempt) or team.stopped):
        team.conclude_short(problem, index)
    return 0


cdef double find_alpha_max(Search search, Problem problem, Batch scans) except -1 nogil:
    cdef bint has_unpenalised = False
    problem.penalty.set_alpha(INFINITY)
    for c in range(problem.penalty.size):
        has_unpenalised |= problem.penalty.lower[c] != 0 or problem.penalty.upper[c] != 0
    if not has_unpenalised:
        return problem.penalty.alpha_max(search.selector.all_scores(NULL, scans))
    attempt, tol = attempt_at(problem, -1), problem.settings.tol
    attempt.verified, problem.settings.tol = False, min(tol, 1e-10)
    search.team.solve(-1, INFINITY)
    problem.settings.tol = tol
    watch_path(problem)
    margin = 1 + 1e-8  # for the error in that fit
    return margin * problem.penalty.alpha_max(search.selector.all_scores(attempt, scans))


cdef int observe(void* search, Problem problem) except -1 nogil:
    """Show the callback a gap that holds over all features, at the price of a scan."""
    attempt, shown = problem.history.current, problem.certificate
    if not is_complete((<Search>search).selector):
        problem.store()
        outside = (<Search>search).selector.largest_outside(attempt)
        if outside * shown.scaling > attempt.alpha:
            certify(problem, attempt.alpha / outside)
            shown = problem.certificate
            certify(problem, 1)
    return call_back(<Search>search, problem.method.n_iter, shown.objective, shown.gap)


cdef int call_back(
    Search search, Py_ssize_t n_iter, double objective, double gap,
) except -1 with gil:
    search.team.stopped = bool(search.callback(n_iter, objective, gap))
    return 0
