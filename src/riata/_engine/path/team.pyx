"""Problems that share a working set, solved on it in step so that they share passes over it."""

from riata._engine.problem.certificate cimport certify
from riata._engine.methods.descent cimport Descent
from riata._design.design cimport MULTIPLY
from riata._engine.problem.problem cimport attempt_at
from riata._kernels.simd cimport SWEEP_LANES
from riata._engine.quadratic.quadratic cimport Subproblem, update_images, update_scores

LARGEST_TEAM = SWEEP_LANES

cdef double LANES_COST = 1.5  # of a sweep in lanes, in sweeps of one problem
cdef double SCOUTING_SHARE = 0.05  # of its progress, that a scouting run may leave undone


cdef struct Roll:  # the problems, or subproblems, that are still at work
    Py_ssize_t count
    void* at[SWEEP_LANES]


cdef class Team:
    def __init__(self, problems):
        self.problems, self.size = tuple(problems), len(problems)
        if not 0 < self.size <= SWEEP_LANES:
            raise ValueError(f"a team has 1 to {SWEEP_LANES} problems")
        cdef Problem first = problems[0]
        self.working_set = first.working_set
        if self.size > 1 and first.outputs == 1 and first.terms.separable:
            if isinstance(first.sub, Descent) and self.working_set.matrix.sparse:
                self.lanes = Lanes()
                for problem in problems:
                    (<Problem>problem).sub.column_share = LANES_COST / self.size
                if first.is_quadratic:  # other losses change their weights, each in its own time
                    share_gram_sums(self)

    cdef int grow(self) except -1 nogil:
        for i in range(self.size):
            (<Problem>member(self, i)).grow()
        return 0

    cdef int solve(self, Py_ssize_t index, double alpha) except -1 nogil:
        """Give each problem an attempt at `alpha` that is certified on the working set."""
        cdef Roll pending
        load(self, index, alpha, &pending)
        while pending.count:
            descend(self, pending)
            measure(pending)
            count, pending.count = pending.count, 0
            for problem in pending.at[:count]:
                if not is_done(self, <Problem>problem):
                    enrol(&pending, problem)
        return 0

    cdef int scout(self, Py_ssize_t index, double alpha) except -1 nogil:
        """A rough attempt, good enough to show which features are missing."""
        cdef Roll pending
        load(self, index, alpha, &pending)
        for problem in pending.at[:pending.count]:
            (<Problem>problem).sub.goal_share = SCOUTING_SHARE
            (<Problem>problem).sub.is_rough = True
        descend(self, pending)
        measure(pending)
        for problem in pending.at[:pending.count]:
            (<Problem>problem).reset_dual()
            (<Problem>problem).store()
        return 0

    cdef int concede(self, Problem problem, Py_ssize_t index) except -1 nogil:
        """Certify an attempt that can go no further, with the violation outside counted in."""
        cdef Roll alone
        attempt = attempt_at(problem, index)
        outside = attempt.outside
        problem.load(index, attempt.alpha)
        alone.count, alone.at[0] = 1, <void*>problem
        images(alone)
        measure(alone)
        certify(problem, attempt.alpha / outside)
        problem.violation = max(problem.violation, outside / attempt.alpha - 1)
        problem.is_done(True)
        attempt.verified = True
        return 0

    cdef int find_residuals(self, Py_ssize_t first, Py_ssize_t last) except -1 nogil:
        """Of the attempts from `first` up to `last` that are not verified."""
        for i in range(self.size):
            for index in range(first, last):
                attempt = attempt_at(<Problem>member(self, i), index)
                if not attempt.verified:
                    (<Problem>member(self, i)).queue_residual(attempt, self.working_set.batch)
        self.working_set.matrix.apply(MULTIPLY, self.working_set.batch)
        for i in range(self.size):
            for index in range(first, last):
                attempt = attempt_at(<Problem>member(self, i), index)
                if not attempt.verified:
                    (<Problem>member(self, i)).finish_residual(attempt)
        return 0


cdef void share_gram_sums(Team team):
    for i in range(team.size):
        gram = (<Problem>member(team, i)).sub.gram
        gram.n_peers = team.size
        for k in range(team.size):
            gram.peers[k] = <void*>(<Problem>member(team, k)).sub.gram


cdef inline void enrol(Roll* roll, void* item) noexcept nogil:
    roll.at[roll.count] = item
    roll.count += 1


cdef int load(Team team, Py_ssize_t index, double alpha, Roll* pending) except -1 nogil:
    pending.count = 0
    for i in range(team.size):
        attempt = attempt_at(<Problem>member(team, i), index)
        if not (attempt.index == index and attempt.verified):
            (<Problem>member(team, i)).load(index, alpha)
            enrol(pending, member(team, i))
    return images(pending[0])


cdef Roll quadratics(Roll problems) noexcept nogil:
    """The subproblems that are their problems. Other losses update theirs themselves."""
    subs = problems
    subs.count = 0
    for problem in problems.at[:problems.count]:
        if (<Problem>problem).is_quadratic:
            enrol(&subs, <void*>(<Problem>problem).sub)
    return subs


cdef int images(Roll problems) except -1 nogil:
    subs = quadratics(problems)
    count, subs.count = subs.count, 0
    for sub in subs.at[:count]:
        if not (<Subproblem>sub).has_image:
            enrol(&subs, sub)
    return update_images(subs.at, subs.count)


cdef int measure(Roll problems) except -1 nogil:
    subs = quadratics(problems)
    update_scores(subs.at, subs.count)
    for problem in problems.at[:problems.count]:
        (<Problem>problem).measure()
    return 0


cdef int descend(Team team, Roll problems) except -1 nogil:
    """Iterate until each subproblem is settled or out of iterations; once, for an observer."""
    cdef Roll running
    running.count = 0
    for problem in problems.at[:problems.count]:
        (<Problem>problem).sub.resume()
        if (<Problem>problem).sub.n_iter < (<Problem>problem).sub.max_iter and not team.stopped:
            enrol(&running, <void*>(<Problem>problem).sub)
    while running.count:
        team.working_set.batch.runner.poll()
        if team.lanes is not None:
            team.lanes.sweep(running.at, running.count)
        count, running.count = running.count, 0
        for sub in running.at[:count]:
            if iterate(team, <Subproblem>sub):
                enrol(&running, sub)
        if team.observer and (<Problem>problems.at[0]).is_quadratic:
            break
    return 0


cdef bint iterate(Team team, Subproblem sub) except -1 nogil:
    """Say if there is more to do. One with a Gram matrix goes on while that is in the cache."""
    while True:
        sub.iterate()
        sub.n_iter += 1
        if sub.settled or sub.n_iter >= sub.max_iter:
            return False
        if team.size == 1 or sub.form == <void*>sub.columns:
            return True
        team.working_set.batch.runner.poll()


cdef bint is_done(Team team, Problem problem) except -1 nogil:
    certify(problem, 1)
    if team.observer and not team.stopped:
        team.observer(team.observer_context, problem)
    if problem.is_done(team.stopped):
        return True
    problem.proceed()
    return False
