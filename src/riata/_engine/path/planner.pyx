"""Selects the working set from X's columns, with as few passes over X as it can.

It admits the features whose scores are forecast to reach the block's last alpha, as the strong
rules do (Tibshirani and others, 2012). Afterwards it scans X with the last residual, unless earlier
scans already bound nearly all scores, and computes exactly those that the bounds leave undecided.
"""

from libc.math cimport INFINITY

from riata._design.design cimport SCAN, Batch
from riata._engine.path.screen cimport Screen
from riata._engine.path.selector cimport list_initial, measure_columns, queue_scores
from riata._engine.path.team cimport Block, Team, member
from riata._engine.problem.history cimport Attempt
from riata._engine.problem.problem cimport Problem, attempt_at, is_exhausted
from riata._engine.quadratic.working_set cimport unit_in
from riata._kernels.memory cimport extend, item_at
from riata._penalties.penalty cimport unit_size

cdef enum:
    LEAST_INTAKE = 64

cdef double BLOCK_RATIO = 0.6  # of its last alpha to its first
cdef double CONTINUATION = 0.3  # a scout's alpha, over the strongest candidate's
cdef double LEAST_FALL = 0.6  # from one waypoint to the next
cdef double ROW_SHARE = 0.04  # of the rows, that a support must reach for descent to continue so
cdef double INDEPENDENT = 0.8  # the share of the forecasts that must come true
cdef double TALL = 0.6  # the most units for each row, of a working set that may grow in one step
cdef double REMAINDER = 0.2  # a share of the units so small that screening it saves nothing
# The share of X's entries in undecided columns past which a scan is cheaper. It is lower before the
# last block, since a scan then aids the forecasts too.
cdef double UNDECIDED_SHARE = 0.05, LAST_UNDECIDED_SHARE = 0.2


cdef class Planner(Selector):
    def __init__(self, Team team):
        Selector.__init__(self, team)
        self.screens = tuple([
            Screen((<Problem>each).penalty, (<Problem>each).moments) for each in team.problems
        ])
        self.check = KktCheck(team, self.screens)
        self.candidates = Candidates(team.working_set.penalty.n_units)
        self.is_gradual = (<Problem>member(team, 0)).method.is_gradual
        self.scouting_iterations = (<Problem>member(team, 0)).settings.max_iter

    cdef int start(self, Batch scans) except -1 nogil:
        self.n_attempted, self.pruned_size, self.is_continuing = 0, 0, False
        self.waypoint, self.waypoint_index, self.n_deferred = 0, -1, 0
        for i in range(self.team.size):
            first_scan(<Problem>member(self.team, i), <Screen>item_at(self.screens, i), scans)
        return 0

    cdef int admit_initial(self) except -1 nogil:
        for i in range(self.team.size):
            list_initial(<Problem>member(self.team, i), self.candidates)
        return admit(self)

    cdef int plan(self, Block* block) except -1 nogil:
        """Shorten the block until its forecast candidates are few enough, and admit them.

        It scouts if one alpha has too many, or is still too far away.
        """
        cdef bint crowded
        alphas, first = block.alphas, block.first
        while block.last > first + 1 and alphas[block.last - 1] < BLOCK_RATIO * alphas[first]:
            block.last -= 1
        count_used(self, first - 2)
        cdef bint pruned = prune(self, first - 2)
        while True:
            forecast(self, alphas[block.last - 1])
            crowded = self.candidates.count_above(alphas[block.last - 1]) > intake(self)
            if not crowded or block.last == first + 1:
                break
            block.last = (first + block.last + 1) // 2
            self.candidates.clear()
        n_wanted = self.candidates.count_above(alphas[block.last - 1])
        cdef bint takes_all = crowded and are_independent(self, n_wanted)
        self.is_scouting = aim_scout(self, first, alphas[first], crowded and not takes_all)
        if self.is_scouting:
            block.last = first + 1
        self.n_deferred = 0 if takes_all else max(n_wanted - intake(self), 0)
        if not takes_all:
            self.candidates.keep_strongest(intake(self))
        if not self.is_scouting:
            list_remainder(self)
        if self.candidates.count or pruned:
            admit(self)
            self.team.grow()
        if pruned:
            self.pruned_size = self.working_set.n_units
        self.n_attempted, self.has_untried = block.last, False
        return 0

    cdef int screen(self, Block block, bint is_last) except -1 nogil:
        self.team.find_residuals(block.first, block.last)
        share = LAST_UNDECIDED_SHARE if is_last else UNDECIDED_SHARE
        budget = share * self.working_set.design.entries
        self.wants_scan = self.is_scouting or not self.check.list_undecided(block, budget)
        return 0

    cdef int queue_scan(self, Block block, Batch scans) except -1 nogil:
        if self.wants_scan:
            # Continuation drops many features, and its next alpha is much smaller.
            holds = NULL if self.is_continuing else self.working_set.holds
            for i in range(self.team.size):
                attempt = attempt_at(<Problem>member(self.team, i), block.last - 1)
                screen = item_at(self.screens, i)
                (<Screen>screen).queue_scan(attempt.residual, attempt.alpha, holds, scans)
        return 0

    cdef int find_violators(self, Block block) except -1 nogil:
        if self.is_scouting:  # the next plan reads the scan
            return 0
        if self.wants_scan:
            self.check.list_undecided(block, INFINITY)
        return self.check.list_violators(block, self.candidates)

    cdef int admit_violators(self) except -1 nogil:
        if self.candidates.count:
            self.candidates.keep_strongest(intake(self))
            admit(self)
            self.team.grow()
        return 0

    cdef double largest_outside(self, Attempt* attempt) except -1 nogil:
        return self.check.largest_outside(attempt)

    cdef const double* all_scores(self, Attempt* attempt, Batch scans) except NULL nogil:
        screen = item_at(self.screens, 0)
        if attempt != NULL:
            self.team.find_residuals(attempt.index, attempt.index + 1)
            (<Screen>screen).queue_scan(attempt.residual, INFINITY, NULL, scans)
            self.working_set.design.apply(SCAN, scans)
        return (<Screen>screen).newer.scores


cdef int first_scan(Problem problem, Screen screen, Batch scans) except -1 nogil:
    screen.n_scans = 0
    scores = screen.add_scan(problem.null_residual, INFINITY)
    if not measure_columns(problem, scores):
        queue_scores(problem, problem.null_residual, scores, scans)
    return screen.begin()


cdef bint are_independent(Planner planner, Py_ssize_t n_wanted) noexcept nogil:
    """Whether the candidates can be believed, however many they are.

    They can if nearly all that were admitted are in use, and yet did not explain the others away.
    """
    n_held = planner.working_set.n_units
    if planner.n_deferred == 0 or planner.is_continuing or planner.n_used < INDEPENDENT * n_held:
        return False
    width = <double>planner.working_set.size / n_held
    cdef bint is_tall = (n_held + n_wanted) * width <= TALL * planner.working_set.design.n_rows
    return is_tall and n_wanted >= INDEPENDENT * planner.n_deferred


cdef int list_remainder(Planner planner) except -1 nogil:
    """Make candidates of the last few units, since a complete working set needs no KKT checks."""
    n_units = planner.working_set.penalty.n_units
    if n_units - planner.working_set.n_units - planner.candidates.count <= REMAINDER * n_units:
        for unit in range(n_units):
            if not (planner.working_set.holds[unit] or planner.candidates.listed[unit]):
                planner.candidates.add(unit, 0)
    return 0


cdef int admit(Planner planner) except -1 nogil:
    if planner.working_set.columns.sparse and not planner.working_set.penalty.unit_start:
        # Long columns overlap most others, so their scores set the gap: they are best swept last.
        planner.candidates.sort_by_entries(planner.working_set.design)
    planner.working_set.admit(planner.candidates.count, planner.candidates.units)
    planner.candidates.clear()
    planner.has_untried = True
    return 0


cdef bint aim_scout(Planner planner, Py_ssize_t index, double alpha, bint crowded) noexcept nogil:
    """Say whether to scout, and set the alpha for it.

    Continuation (Hale, Yin and Zhang, 2008) nears a small alpha by way of larger ones, the
    waypoints, whose supports are small. Gradient methods always need it. Descent does once the
    support could grow to rival the number of rows.
    """
    cdef bint may_continue = (crowded or planner.is_continuing) and may_scout(planner.team, index)
    if not planner.is_gradual:
        may_continue &= planner.n_used > ROW_SHARE * planner.working_set.design.n_rows
    planner.scouting_alpha, planner.is_continuing = alpha, False
    if not may_continue:
        return crowded and may_scout(planner.team, index)
    # Waypoints only fall, or one that prunes a feature and one that needs it could take turns.
    ceiling = LEAST_FALL * planner.waypoint if index == planner.waypoint_index else INFINITY
    waypoint = min(CONTINUATION * planner.candidates.strongest(), ceiling)
    # The first scan is of the null model, so it says nothing of a start that the caller gave.
    cdef bint is_warm = planner.n_attempted == 0 and (<Problem>member(planner.team, 0)).initial
    if alpha < waypoint < INFINITY and not is_warm:
        planner.scouting_alpha, planner.is_continuing = waypoint, True
        planner.waypoint, planner.waypoint_index = waypoint, index
        planner.candidates.keep_strongest(planner.candidates.count_above(waypoint))
    if planner.is_gradual:  # it goes on until no unit is missing
        planner.is_continuing = planner.candidates.count_above(planner.scouting_alpha) > 0
        return planner.is_continuing
    return crowded or planner.is_continuing


cdef Py_ssize_t intake(Planner planner) noexcept nogil:
    """How many units may enter at once: forecasts from a poor working set name far too many."""
    least = min(max(planner.working_set.penalty.n_units // 12, 16), LEAST_INTAKE)
    growth = 1 if planner.is_continuing and planner.is_gradual else 2
    return max(least, growth * planner.n_used, planner.working_set.n_units // 4)


cdef int forecast(Planner planner, double alpha) except -1 nogil:
    """List the candidates at `alpha`, from the last two attempts that have residuals."""
    cdef double budget = INFINITY
    newest = planner.n_attempted - 1
    for i in range(planner.team.size):
        problem, screen = member(planner.team, i), item_at(planner.screens, i)
        last = attempt_at(<Problem>problem, newest) if newest >= 0 else NULL
        earlier = attempt_at(<Problem>problem, newest - 1) if newest >= 1 else NULL
        (<Screen>screen).predict(last, earlier, alpha)
        (<Screen>screen).find(planner.working_set.holds, planner.candidates, &budget)
    return 0


cdef int count_used(Planner planner, Py_ssize_t first) except -1 nogil:
    """Find the units that are forced, or not zero in some attempt from `first` on."""
    cdef Py_ssize_t slot = 0
    cdef bint used
    size, planner.n_used = planner.working_set.size, 0
    extend(planner, &planner.used, 0, size)
    for i in range(planner.team.size):
        (<Problem>member(planner.team, i)).history.mark_used(first, planner.used)
    while slot < size:
        unit = unit_in(planner.working_set, slot)
        end = slot + unit_size(planner.working_set.penalty, unit)
        used = planner.working_set.penalty.is_forced(unit)
        for k in range(slot, end):
            used |= planner.used[k]
        for k in range(slot, end):
            planner.used[k] = used
        slot, planner.n_used = end, planner.n_used + used
    return 0


cdef bint prune(Planner planner, Py_ssize_t first) except -1 nogil:
    """Drop the unused units, once they are most of a working set that has grown a lot."""
    enough = max(3 * planner.n_used, 1.5 * planner.pruned_size, LEAST_INTAKE // 2)
    if planner.is_gradual and planner.is_continuing and planner.scouting_alpha == planner.waypoint:
        # A gradient step costs as much for a zero as for any other coordinate.
        enough = max(1.5 * planner.n_used, LEAST_INTAKE // 2)
    if planner.has_untried or planner.working_set.n_units < enough:
        return False
    for i in range(planner.team.size):
        (<Problem>member(planner.team, i)).keep(first, planner.used)
    planner.working_set.keep(planner.used)
    return True


cdef bint may_scout(Team team, Py_ssize_t index) noexcept nogil:
    for i in range(team.size):
        attempt = attempt_at(<Problem>member(team, i), index)
        if attempt.index == index:
            if attempt.verified or is_exhausted(<Problem>member(team, i), attempt):
                return False
    return team.observer == NULL
