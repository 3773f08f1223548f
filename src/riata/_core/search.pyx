"""The working-set loop of one team, a block of alphas at a time.

1. Admit the features whose scores are forecast to reach the block's last alpha.
2. Solve the block's alphas on the working set.
3. Scan X with the last residual, unless earlier scans already bound nearly all scores.
4. Compute exactly the scores that the bounds leave in doubt, for every alpha in the block.
5. Record the solutions up to the first that left a feature out. Admit those, and go on from there.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from riata._core.callback cimport CallbackDesign, Selection
from riata._core.certificate cimport certify
from riata._core.design cimport SCAN
from riata._core.memory cimport extend, item_at, reserve
from riata._core.penalty cimport feature_of, unit_size
from riata._core.problem cimport MAX_BLOCK, Attempt, attempt_at
from riata._core.screen cimport Screen
from riata._core.working_set cimport unit_in
from riata._core.team cimport member

cdef enum:
    BLOCK = 8
    LEAST_INTAKE = 64

cdef double BLOCK_RATIO = 0.6       # of its last alpha to the one before the block
cdef double SUSPECT_SHARE = 0.1     # of X's entries, past which a scan is cheaper than the doubt


cdef class Search(Workspace):
    """`callback(n_iter, objective, gap)` is called at each check, and stops the fit by a True."""

    def __init__(self, problems, callback=None):
        self.team, self.callback = Team(problems), callback
        self.working_set = held = self.team.working_set
        if callback is not None:
            self.team.observer, self.team.observer_context = observe, <void*>self
        if held.design is not None:
            self.copies = WorkingSet(held.penalty, held.moments, held.batch.runner)
            if isinstance(held.design, CallbackDesign):  # it scores suspects where they lie
                self.copies.design = self.copies.matrix = Selection(held.design)
            self.entrants = Candidates(held.penalty.n_units)
            self.suspects = Candidates(held.penalty.n_units)
            self.screens = tuple([
                Screen((<Problem>each).penalty, (<Problem>each).moments) for each in problems
            ])

    @property
    def stopped(self):
        return self.team.stopped

    cdef int start(self, Batch scans) except -1 nogil:
        """Fit the null models, and queue their scans where measuring X has not given them."""
        self.first = self.last = self.n_attempted = self.pruned_size = 0
        self.team.stopped = False
        self.working_set.reset()
        for i in range(self.team.size):
            (<Problem>member(self.team, i)).restart()
            if self.screens is not None:
                first_scan(<Problem>member(self.team, i), <Screen>item_at(self.screens, i), scans)
        return 0

    cdef int admit_initial(self) except -1 nogil:
        for i in range(self.team.size if self.screens is not None else 0):
            list_initial(<Problem>member(self.team, i), self.entrants)
            admit(self)
        self.team.grow()
        for i in range(self.team.size):
            (<Problem>member(self.team, i)).set_initial()
        return 0

    cdef int solve_block(self, const double* alphas, Py_ssize_t count) except -1 nogil:
        self.alphas, self.scouting, self.wants_scan = alphas, False, False
        self.last = min(self.first + (MAX_BLOCK if is_complete(self) else BLOCK), count)
        if not is_complete(self):
            plan_block(self)
        for index in range(self.first, self.last):
            if self.scouting:
                self.team.scout(index, alphas[index])
            else:
                self.team.solve(index, alphas[index])
        if not is_complete(self):
            self.team.find_residuals(self.first, self.last)
            self.n_attempted = self.last
            budget = SUSPECT_SHARE * self.working_set.design.entries
            self.wants_scan = self.scouting or not find_suspects(self, budget)
        return 0

    cdef int queue_scan(self, Batch scans) except -1 nogil:
        for i in range(self.team.size if self.wants_scan else 0):
            attempt = attempt_at(<Problem>member(self.team, i), self.last - 1)
            queue(<Screen>item_at(self.screens, i), attempt, scans)
        return 0

    cdef int verify_block(self) except -1 nogil:
        if self.scouting:
            return 0
        if not is_complete(self):
            if self.wants_scan:
                find_suspects(self, INFINITY)
            try_suspects(self)
        for i in range(self.team.size):
            for index in range(self.first, self.last):
                attempt = attempt_at(<Problem>member(self.team, i), index)
                attempt.verified = attempt.outside == 0
                if not attempt.verified and (attempt.exhausted or self.team.stopped):
                    self.team.concede(<Problem>member(self.team, i), index)
        if not is_complete(self) and self.entrants.count:
            self.entrants.keep_strongest(intake(self))
            admit(self)
            self.team.grow()
        return 0

    cdef bint commit_block(self) except -1 nogil:
        """Record what is verified. False if the path must end because of `max_features`."""
        while self.first < self.last:
            for i in range(self.team.size):
                if not attempt_at(<Problem>member(self.team, i), self.first).verified:
                    return True
            for i in range(self.team.size):
                if not (<Problem>member(self.team, i)).commit(self.first):
                    return False
            self.first += 1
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
    for k in range(q if measured or q > 1 else 0):
        scans.add(problem.null_residual + k * n, 1, scores + k, q)
    return 0


cdef int queue(Screen screen, Attempt* attempt, Batch scans) except -1 nogil:
    n, q = screen.moments.design.n_rows, screen.penalty.outputs
    scores = screen.add_scan(attempt.residual, attempt.alpha)
    for k in range(q):
        scans.add(attempt.residual + k * n, 1, scores + k, q)
    return 0


cdef int list_initial(Problem problem, Candidates units) except -1 nogil:
    """The units that are forced, or not zero at the start."""
    q, initial = problem.outputs, problem.initial
    if problem.penalty.factor or problem.penalty.lower or problem.penalty.l1_ratio == 0:
        for unit in range(problem.penalty.n_units):
            if problem.penalty.is_forced(unit):
                units.add(unit, 1)
    for c in range(problem.penalty.n_features * q if initial else 0):
        if initial[c] != 0:
            units.add(problem.penalty.unit_of[c // q] if problem.penalty.unit_of else c // q, 1)
    return 0


cdef int admit(Search search) except -1 nogil:
    search.working_set.admit(search.entrants.count, search.entrants.units)
    search.entrants.clear()
    return 0


cdef Py_ssize_t intake(Search search) noexcept nogil:
    """How many units may enter at once: forecasts from a poor working set name far too many."""
    least = min(max(search.working_set.penalty.n_units // 12, 16), LEAST_INTAKE)
    return max(least, <Py_ssize_t>(2 * search.n_used), search.working_set.n_units // 4)


cdef int count_used(Search search) except -1 nogil:
    """Find the units that are forced, or not zero in an attempt that may be used again."""
    size, search.n_used = search.working_set.size, 0
    extend(search, &search.used, 0, size)
    for i in range(search.team.size):
        (<Problem>member(search.team, i)).mark_used(search.first - 2, search.used)
    cdef Py_ssize_t slot = 0
    cdef bint used
    while slot < size:
        unit = unit_in(search.working_set, slot)
        end = slot + unit_size(search.working_set.penalty, unit)
        used = search.working_set.penalty.is_forced(unit)
        for k in range(slot, end):
            used |= search.used[k]
        for k in range(slot, end):
            search.used[k] = used
        slot, search.n_used = end, search.n_used + used
    return 0


cdef bint prune(Search search) except -1 nogil:
    """Drop the unused units, once they are most of a working set that has grown a lot."""
    held = search.working_set.n_units
    if held < max(3 * search.n_used, 1.5 * search.pruned_size, LEAST_INTAKE // 2):
        return False
    for i in range(search.team.size):
        (<Problem>member(search.team, i)).keep(search.first - 2, search.used)
    search.working_set.keep(search.used)
    return True


cdef void predict(Search search, Problem problem, Screen screen, double alpha) noexcept nogil:
    """From the last two attempts that have residuals."""
    newest = search.n_attempted - 1
    last = attempt_at(problem, newest) if newest >= 0 else NULL
    screen.predict(last, attempt_at(problem, newest - 1) if newest >= 1 else NULL, alpha)


cdef int plan_block(Search search) except -1 nogil:
    """Shorten the block until its entrants are few enough. If one alpha has too many, scout."""
    cdef double budget = INFINITY
    cdef bint crowded
    alphas, first = search.alphas, search.first
    while search.last > first + 1 and alphas[search.last - 1] < BLOCK_RATIO * alphas[first]:
        search.last -= 1
    count_used(search)
    cdef bint pruned = prune(search)
    while True:
        alpha = alphas[search.last - 1]
        for i in range(search.team.size):
            screen = item_at(search.screens, i)
            predict(search, <Problem>member(search.team, i), <Screen>screen, alpha)
            (<Screen>screen).find(search.working_set.holds, search.entrants, &budget)
        crowded = search.entrants.count_above(alpha) > intake(search)
        if not crowded or search.last == first + 1:
            break
        search.last = (first + search.last + 1) // 2
        search.entrants.clear()
    search.scouting = crowded and may_scout(search)
    if search.entrants.count or pruned:
        search.entrants.keep_strongest(intake(search))
        admit(search)
        search.team.grow()
    if pruned:
        search.pruned_size = search.working_set.n_units
    return 0


cdef bint may_scout(Search search) noexcept nogil:
    for i in range(search.team.size):
        attempt = attempt_at(<Problem>member(search.team, i), search.first)
        if attempt.index == search.first and (
            attempt.verified or attempt.summary.n_iter >= (<Problem>member(search.team, i)).max_iter
        ):
            return False
    return search.callback is None


cdef bint find_suspects(Search search, double budget) except -1 nogil:
    """List the units that the bounds cannot clear, unless they have more than `budget` entries."""
    search.suspects.clear()
    for i in range(search.team.size):
        screen = item_at(search.screens, i)
        (<Screen>screen).expect(search.alphas[search.last - 1])
        for index in range(search.first, search.last):
            attempt = attempt_at(<Problem>member(search.team, i), index)
            if not attempt.verified:
                (<Screen>screen).bound(attempt.residual, attempt.alpha * (1 + attempt.slack))
        if not (<Screen>screen).find(search.working_set.holds, search.suspects, &budget):
            return False
    return True


cdef int try_suspects(Search search) except -1 nogil:
    """Gather the suspects, some at a time, and compute their scores."""
    cdef Py_ssize_t first = 0
    cdef double entries = 0
    units = search.suspects.units
    for last in range(1, search.suspects.count + 1):
        for i in range(unit_size(search.copies.penalty, units[last - 1])):
            j = feature_of(search.copies.penalty, units[last - 1], i)
            entries += search.copies.design.column_entries(j) + 8
        if entries >= search.copies.design.gather_entries or last == search.suspects.count:
            search.copies.admit(last - first, units + first)
            score_copies(search)
            judge_copies(search, last - first, units + first)
            search.copies.release(last - first, units + first)
            first, entries = last, 0
    return 0


cdef int score_copies(Search search) except -1 nogil:
    """Fill `scores` with a block of features x outputs for each attempt that is not verified."""
    n, q = search.copies.design.n_rows, search.copies.penalty.outputs
    size = search.copies.size * q
    reserve(search, &search.scores, size * search.team.size * (search.last - search.first))
    scores = search.scores
    for i in range(search.team.size):
        for index in range(search.first, search.last):
            attempt = attempt_at(<Problem>member(search.team, i), index)
            if not attempt.verified:
                for k in range(q):
                    search.copies.batch.add(attempt.residual + k * n, 1, scores + k, q)
                scores += size
    return search.copies.matrix.apply(SCAN, search.copies.batch)


cdef int judge_copies(Search search, Py_ssize_t count, const int32_t* units) except -1 nogil:
    scores = search.scores
    for i in range(search.team.size):
        problem = member(search.team, i)
        for index in range(search.first, search.last):
            attempt = attempt_at(<Problem>problem, index)
            for unit in units[:0 if attempt.verified else count]:
                entry = (<Problem>problem).penalty.entry_alpha(unit, scores)
                scores += unit_size(search.copies.penalty, unit) * search.copies.penalty.outputs
                if entry > attempt.alpha * (1 + attempt.slack):
                    attempt.outside = max(attempt.outside, entry)
                    search.entrants.add(unit, entry)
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
        queue(<Screen>screen, attempt_at(problem, -1), scans)
        search.working_set.design.apply(SCAN, scans)
    return margin * problem.penalty.alpha_max((<Screen>screen).newer.scores, search)


cdef int observe(void* search, Problem problem) except -1 nogil:
    """Show the callback a gap that holds over all features, at the price of a scan."""
    gap = problem.gap
    if not is_complete(<Search>search):
        outside = largest_outside(<Search>search, problem)
        if outside * problem.shrink > problem.current.alpha:
            certify(problem, problem.current.alpha / outside)
            gap = problem.gap
            certify(problem, 1)
    return call_back(<Search>search, problem.sub.n_iter, problem.objective, gap)


cdef double largest_outside(Search search, Problem problem) except -1 nogil:
    cdef double largest = 0, budget = INFINITY
    attempt, screen = problem.current, item_at(search.screens, 0)
    problem.store()
    search.team.find_residuals(attempt.index, attempt.index + 1)
    queue(<Screen>screen, attempt, search.copies.batch)
    search.working_set.design.apply(SCAN, search.copies.batch)
    search.suspects.clear()
    (<Screen>screen).expect(attempt.alpha)
    (<Screen>screen).bound(attempt.residual, attempt.alpha)
    (<Screen>screen).find(search.working_set.holds, search.suspects, &budget)
    for i in range(search.suspects.count):
        largest = max(largest, search.suspects.strengths[i])
    return largest


cdef int call_back(
    Search search, Py_ssize_t n_iter, double objective, double gap,
) except -1 with gil:
    search.team.stopped = bool(search.callback(n_iter, objective, gap))
    return 0
