"""The working-set loop of one team, a block of alphas at a time.

1. Admit the features whose scores are forecast to reach the block's last alpha.
2. Solve the block's alphas on the working set.
3. Scan X with the last residual, unless earlier scans already bound nearly all scores.
4. Compute exactly the scores that the bounds leave in doubt, for every alpha in the block.
5. Record the solutions up to the first that left a feature out. Admit those, and go on from there.
"""

from libc.math cimport INFINITY

from riata._engine.problem.certificate cimport certify
from riata._design.design cimport SCAN
from riata._kernels.memory cimport item_at
from riata._engine.problem.problem cimport MAX_BLOCK, Problem, attempt_at
from riata._engine.path.screen cimport Screen
from riata._engine.path.team cimport member

# Of X's entries, past which a scan is cheaper than the doubt. Until the end, it aids forecasts.
cdef double SUSPECT_SHARE = 0.05, LAST_SUSPECT_SHARE = 0.2


cdef class Search(Workspace):
    """`callback(n_iter, objective, gap)` is called at each check, and stops the fit by a True."""

    def __init__(self, problems, callback=None):
        self.team, self.callback = Team(problems), callback
        self.working_set = held = self.team.working_set
        if callback is not None:
            self.team.observer, self.team.observer_context = observe, <void*>self
        if held.design is not None:
            self.screens = tuple([
                Screen((<Problem>each).penalty, (<Problem>each).moments) for each in problems
            ])
            self.planner = Planner(self.team, self.screens)
            self.verifier = Verifier(self.team, self.screens)

    @property
    def stopped(self):
        return self.team.stopped

    cdef int start(self, Batch scans) except -1 nogil:
        """Fit the null models, and queue their scans where measuring X has not given them."""
        self.block.first = self.block.last = 0
        self.team.stopped = False
        self.working_set.reset()
        for i in range(self.team.size):
            (<Problem>member(self.team, i)).restart()
            if self.screens is not None:
                first_scan(<Problem>member(self.team, i), <Screen>item_at(self.screens, i), scans)
        return 0

    cdef int admit_initial(self) except -1 nogil:
        if self.planner is not None:
            self.planner.admit_initial()
        self.team.grow()
        for i in range(self.team.size):
            (<Problem>member(self.team, i)).set_initial()
        return 0

    cdef int solve_block(self, const double* alphas, Py_ssize_t count) except -1 nogil:
        self.block = Block(alphas, self.block.first, min(self.block.first + MAX_BLOCK, count))
        self.scouting = not is_complete(self) and self.planner.plan(&self.block)
        self.wants_scan = False
        for index in range(self.block.first, self.block.last):
            if self.scouting:
                self.team.scout(index, self.planner.scouting_alpha)
            else:
                self.team.solve(index, alphas[index])
        if not is_complete(self):
            self.team.find_residuals(self.block.first, self.block.last)
            share = SUSPECT_SHARE if self.block.last < count else LAST_SUSPECT_SHARE
            budget = share * self.working_set.design.entries
            self.wants_scan = self.scouting or not self.verifier.find_suspects(self.block, budget)
        return 0

    cdef int queue_scan(self, Batch scans) except -1 nogil:
        # Continuation drops many features, and its next alpha is much smaller.
        holds = self.working_set.holds
        if self.wants_scan and self.planner.is_continuing:
            holds = NULL
        for i in range(self.team.size if self.wants_scan else 0):
            attempt = attempt_at(<Problem>member(self.team, i), self.block.last - 1)
            (<Screen>item_at(self.screens, i)).queue_scan(
                attempt.residual, attempt.alpha, holds, scans
            )
        return 0

    cdef int verify_block(self) except -1 nogil:
        if self.scouting:
            return 0
        if not is_complete(self):
            if self.wants_scan:
                self.verifier.find_suspects(self.block, INFINITY)
            self.verifier.try_suspects(self.block, self.planner.entrants)
        for i in range(self.team.size):
            for index in range(self.block.first, self.block.last):
                attempt = attempt_at(<Problem>member(self.team, i), index)
                attempt.verified = attempt.outside == 0
                if not attempt.verified and (attempt.exhausted or self.team.stopped):
                    self.team.concede(<Problem>member(self.team, i), index)
        if not is_complete(self) and self.planner.entrants.count:
            self.planner.admit_strongest()
        return 0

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


cdef inline bint is_complete(Search search) noexcept nogil:
    return search.working_set.n_units == search.working_set.penalty.n_units


cdef int first_scan(Problem problem, Screen screen, Batch scans) except -1 nogil:
    n, q = problem.moments.design.n_rows, problem.outputs
    screen.n_scans = 0
    scores = screen.add_scan(problem.null_residual, INFINITY)
    cdef bint measured = problem.moments.measured
    if not measured:
        problem.moments.measure(problem.null_residual, scores, problem.working_set.batch)
    if problem.penalty.standardize:
        problem.penalty.scale = problem.moments.deviation
    screen.begin()
    for k in range(q if measured or q > 1 else 0):
        scans.add(problem.null_residual + k * n, 1, scores + k, q)
    return 0


cdef double find_alpha_max(Search search, Problem problem, Batch scans) except -1 nogil:
    cdef bint fitted = False
    problem.terms.set_alpha(INFINITY)
    for c in range(problem.terms.size):
        fitted |= problem.terms.lower[c] != 0 or problem.terms.upper[c] != 0
    if fitted:
        tol, problem.tol = problem.tol, min(problem.tol, 1e-10)
        attempt_at(problem, -1).verified = False
        search.team.solve(-1, INFINITY)
        problem.tol, problem.goal = tol, tol / 100 * problem.null_objective
    margin = 1 + 1e-8 * fitted  # for the error in that fit
    if search.screens is None:
        scores = problem.dual_scores if fitted else problem.sub.slope
        return margin * problem.penalty.alpha_max(scores, search)
    screen = item_at(search.screens, 0)
    if fitted:
        search.team.find_residuals(-1, 0)
        (<Screen>screen).queue_scan(attempt_at(problem, -1).residual, INFINITY, NULL, scans)
        search.working_set.design.apply(SCAN, scans)
    return margin * problem.penalty.alpha_max((<Screen>screen).newer.scores, search)


cdef int observe(void* search, Problem problem) except -1 nogil:
    """Show the callback a gap that holds over all features, at the price of a scan."""
    gap = problem.gap
    if not is_complete(<Search>search):
        problem.store()
        outside = (<Search>search).verifier.largest_outside(problem.current)
        if outside * problem.shrink > problem.current.alpha:
            certify(problem, problem.current.alpha / outside)
            gap = problem.gap
            certify(problem, 1)
    return call_back(<Search>search, problem.sub.n_iter, problem.objective, gap)


cdef int call_back(
    Search search, Py_ssize_t n_iter, double objective, double gap,
) except -1 with gil:
    search.team.stopped = bool(search.callback(n_iter, objective, gap))
    return 0
