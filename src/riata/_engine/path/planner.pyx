"""Chooses the working set for the next block of alphas, and how long that block is."""

from libc.math cimport INFINITY

from riata._kernels.memory cimport extend, item_at
from riata._penalties.penalty cimport feature_of, lower_of, unit_size, upper_of
from riata._engine.problem.problem cimport Problem, attempt_at
from riata._engine.path.screen cimport Screen
from riata._engine.path.team cimport member
from riata._engine.quadratic.working_set cimport unit_in

cdef enum:
    LEAST_INTAKE = 64

cdef double BLOCK_RATIO = 0.6  # of its last alpha to its first
cdef double CONTINUATION = 0.3  # a scout's alpha, over the strongest entrant's
cdef double LEAST_FALL = 0.6
cdef double ROW_SHARE = 0.04  # of the rows, that a support must reach for descent to continue so


cdef class Planner(Workspace):
    def __init__(self, Team team, tuple screens):
        self.team, self.screens, self.working_set = team, screens, team.working_set
        self.entrants = Candidates(team.working_set.penalty.n_units)
        self.is_gradual = (<Problem>member(team, 0)).sub.is_gradual

    cdef int admit_initial(self) except -1 nogil:
        self.n_attempted, self.pruned_size, self.is_continuing = 0, 0, False
        self.waypoint, self.waypoint_index = 0, -1
        for i in range(self.team.size):
            list_initial(<Problem>member(self.team, i), self.entrants)
        return admit(self)

    cdef bint plan(self, Block* block) except -1 nogil:
        """Shorten the block until its forecast entrants are few enough, and admit them.

        Says to scout, at `scouting_alpha`, if one alpha has too many or is still too far away.
        """
        cdef bint crowded
        alphas, first = block.alphas, block.first
        while block.last > first + 1 and alphas[block.last - 1] < BLOCK_RATIO * alphas[first]:
            block.last -= 1
        count_used(self, first - 2)
        cdef bint pruned = prune(self, first - 2)
        while True:
            forecast(self, alphas[block.last - 1])
            crowded = self.entrants.count_above(alphas[block.last - 1]) > intake(self)
            if not crowded or block.last == first + 1:
                break
            block.last = (first + block.last + 1) // 2
            self.entrants.clear()
        cdef bint scouts = aim_scout(self, first, alphas[first], crowded)
        if scouts:
            block.last = first + 1
        if self.entrants.count or pruned:
            self.admit_strongest()
        if pruned:
            self.pruned_size = self.working_set.n_units
        self.n_attempted, self.has_untried = block.last, False
        return scouts

    cdef int admit_strongest(self) except -1 nogil:
        self.entrants.keep_strongest(intake(self))
        admit(self)
        return self.team.grow()


cdef int admit(Planner planner) except -1 nogil:
    if planner.working_set.design.sparse and not planner.working_set.penalty.unit_start:
        # Long columns overlap most others, so their scores set the gap: they are best swept last.
        planner.entrants.sort_by_entries(planner.working_set.design)
    planner.working_set.admit(planner.entrants.count, planner.entrants.units)
    planner.entrants.clear()
    planner.has_untried = True
    return 0


cdef bint aim_scout(Planner planner, Py_ssize_t index, double alpha, bint crowded) noexcept nogil:
    """Say whether to scout, and set the alpha for it.

    Continuation nears a small alpha by way of larger ones, whose supports are small. Gradient
    methods always need it. Descent does once the support could grow to rival the number of rows.
    """
    cdef bint may_continue = (crowded or planner.is_continuing) and may_scout(planner.team, index)
    if not planner.is_gradual:
        may_continue &= planner.n_used > ROW_SHARE * planner.working_set.design.n_rows
    planner.scouting_alpha, planner.is_continuing = alpha, False
    if not may_continue:
        return crowded and may_scout(planner.team, index)
    # Waypoints only fall, or one that prunes a feature and one that needs it could take turns.
    ceiling = LEAST_FALL * planner.waypoint if index == planner.waypoint_index else INFINITY
    waypoint = min(CONTINUATION * planner.entrants.strongest(), ceiling)
    # The first scan is of the null model, so it says nothing of a start that the caller gave.
    cdef bint is_warm = planner.n_attempted == 0 and (<Problem>member(planner.team, 0)).initial
    if alpha < waypoint < INFINITY and not is_warm:
        planner.scouting_alpha, planner.is_continuing = waypoint, True
        planner.waypoint, planner.waypoint_index = waypoint, index
        planner.entrants.keep_strongest(planner.entrants.count_above(waypoint))
    if planner.is_gradual:  # it goes on until no unit is missing
        planner.is_continuing = planner.entrants.count_above(planner.scouting_alpha) > 0
        return planner.is_continuing
    return crowded or planner.is_continuing


cdef Py_ssize_t intake(Planner planner) noexcept nogil:
    """How many units may enter at once: forecasts from a poor working set name far too many."""
    least = min(max(planner.working_set.penalty.n_units // 12, 16), LEAST_INTAKE)
    growth = 1 if planner.is_continuing and planner.is_gradual else 2
    return max(least, growth * planner.n_used, planner.working_set.n_units // 4)


cdef int list_initial(Problem problem, Candidates units) except -1 nogil:
    """The units that are forced, or not zero at the start."""
    q, initial = problem.outputs, problem.initial
    if problem.penalty.factor or problem.penalty.lower or problem.penalty.l1_ratio == 0:
        for unit in range(problem.penalty.n_units):
            if problem.penalty.is_forced(unit) and not is_empty(problem, unit):
                units.add(unit, 1)
    for c in range(problem.penalty.n_features * q if initial else 0):
        if initial[c] != 0:
            units.add(problem.penalty.unit_of[c // q] if problem.penalty.unit_of else c // q, 1)
    return 0


cdef bint is_empty(Problem problem, Py_ssize_t unit) noexcept nogil:
    """Whether a unit's columns are constant, so that it stays at zero if its bounds allow that."""
    cdef bint excludes_zero
    for i in range(unit_size(problem.penalty, unit)):
        j = feature_of(problem.penalty, unit, i)
        excludes_zero = lower_of(problem.penalty, j) > 0 or upper_of(problem.penalty, j) < 0
        if problem.moments.reach[j] > 0 or excludes_zero:
            return False
    return True


cdef int forecast(Planner planner, double alpha) except -1 nogil:
    """List the entrants at `alpha`, from the last two attempts that have residuals."""
    cdef double budget = INFINITY
    newest = planner.n_attempted - 1
    for i in range(planner.team.size):
        problem, screen = member(planner.team, i), item_at(planner.screens, i)
        last = attempt_at(<Problem>problem, newest) if newest >= 0 else NULL
        earlier = attempt_at(<Problem>problem, newest - 1) if newest >= 1 else NULL
        (<Screen>screen).predict(last, earlier, alpha)
        (<Screen>screen).find(planner.working_set.holds, planner.entrants, &budget)
    return 0


cdef int count_used(Planner planner, Py_ssize_t first) except -1 nogil:
    """Find the units that are forced, or not zero in some attempt from `first` on."""
    cdef Py_ssize_t slot = 0
    cdef bint used
    size, planner.n_used = planner.working_set.size, 0
    extend(planner, &planner.used, 0, size)
    for i in range(planner.team.size):
        (<Problem>member(planner.team, i)).mark_used(first, planner.used)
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
    cdef bint spent
    for i in range(team.size):
        attempt = attempt_at(<Problem>member(team, i), index)
        spent = attempt.summary.n_iter >= (<Problem>member(team, i)).max_iter
        if attempt.index == index and (attempt.verified or spent):
            return False
    return team.observer == NULL
