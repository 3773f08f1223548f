"""Problems that share a working set, solved on it in step so that they share passes over it."""

from riata._design.design cimport MULTIPLY
from riata._engine.methods.lanes cimport lanes_for
from riata._engine.methods.method cimport Method
from riata._engine.problem.certificate cimport certify
from riata._engine.problem.problem cimport attempt_at
from riata._engine.problem.stopping cimport conclude, stop_reason, watch_alpha
from riata._engine.quadratic.quadratic cimport (
    Quadratic, update_caches, update_scores, uses_columns,
)
from riata._engine.record cimport GO_ON
from riata._kernels.simd cimport SWEEP_LANES

cdef double SCOUTING_SHARE = 0.05  # of its progress, that a scouting run may leave undone


cdef struct Roll:  # the problems, models or methods that are still at work
    Py_ssize_t count
    void* at[SWEEP_LANES]


cdef class Team:
    def __init__(self, problems):
        self.problems, self.size = tuple(problems), len(problems)
        if not 0 < self.size <= SWEEP_LANES:
            raise ValueError(f"a team has 1 to {SWEEP_LANES} problems")
        cdef Problem first = problems[0]
        self.working_set = first.working_set
        self.lanes = lanes_for([(<Problem>problem).method for problem in problems])
        # Other losses change their weights, each in its own time.
        if self.lanes is not None and first.is_quadratic:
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

    cdef int scout(self, Py_ssize_t index, double alpha, Py_ssize_t most_iter) except -1 nogil:
        """A rough attempt, good enough to show which features are missing."""
        cdef Roll pending
        load(self, index, alpha, &pending)
        for problem in pending.at[:pending.count]:
            budget, n_iter = &(<Problem>problem).budget, (<Problem>problem).method.n_iter
            budget.share, budget.is_scouting = SCOUTING_SHARE, True
            budget.max_iter = n_iter + min(budget.max_iter - n_iter, most_iter)
        descend(self, pending)
        measure(pending)
        for problem in pending.at[:pending.count]:
            (<Problem>problem).reset_dual()
            (<Problem>problem).store()
        return 0

    cdef int conclude_short(self, Problem problem, Py_ssize_t index) except -1 nogil:
        """Certify an attempt that can go no further, with the violation outside counted in."""
        cdef Roll alone
        attempt = attempt_at(problem, index)
        outside = attempt.outside
        problem.load(index, attempt.alpha)
        watch_alpha(problem)
        alone.count, alone.at[0] = 1, <void*>problem
        update_loaded(alone)
        measure(alone)
        certify(problem, attempt.alpha / outside)
        violation = outside / attempt.alpha - 1
        problem.certificate.violation = max(problem.certificate.violation, violation)
        conclude(problem, stop_reason(problem, self.stopped))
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
        gram = (<Problem>member(team, i)).model.gram
        gram.n_peers = team.size
        for k in range(team.size):
            gram.peers[k] = <void*>(<Problem>member(team, k)).model.gram


cdef inline void enrol(Roll* roll, void* item) noexcept nogil:
    roll.at[roll.count] = item
    roll.count += 1


cdef int load(Team team, Py_ssize_t index, double alpha, Roll* pending) except -1 nogil:
    pending.count = 0
    for i in range(team.size):
        attempt = attempt_at(<Problem>member(team, i), index)
        if not (attempt.index == index and attempt.verified):
            (<Problem>member(team, i)).load(index, alpha)
            watch_alpha(<Problem>member(team, i))
            enrol(pending, member(team, i))
    return update_loaded(pending[0])


cdef Roll exact_models(Roll problems) noexcept nogil:
    """The models that are their problems' losses. Other problems update theirs themselves."""
    models = problems
    models.count = 0
    for problem in problems.at[:problems.count]:
        if (<Problem>problem).is_quadratic:
            enrol(&models, <void*>(<Problem>problem).model)
    return models


cdef int update_loaded(Roll problems) except -1 nogil:
    models = exact_models(problems)
    count, models.count = models.count, 0
    for model in models.at[:count]:
        if not (<Quadratic>model).has_cache:
            enrol(&models, model)
    return update_caches(models.at, models.count)


cdef int measure(Roll problems) except -1 nogil:
    models = exact_models(problems)
    update_scores(models.at, models.count)
    for problem in problems.at[:problems.count]:
        (<Problem>problem).measure()
    return 0


cdef int descend(Team team, Roll problems) except -1 nogil:
    """Iterate until each method is settled or out of iterations; once, for an observer."""
    cdef Roll running
    running.count = 0
    for problem in problems.at[:problems.count]:
        method, budget = <void*>(<Problem>problem).method, (<Problem>problem).budget
        (<Method>method).resume(budget)
        if not (team.stopped or (<Method>method).settled):
            if (<Method>method).n_iter < budget.max_iter:
                enrol(&running, method)
    while running.count:
        team.working_set.batch.runner.poll()
        if team.lanes is not None:
            team.lanes.sweep(running.at, running.count)
        count, running.count = running.count, 0
        for method in running.at[:count]:
            if iterate(team, <Method>method):
                enrol(&running, method)
        if team.observer and (<Problem>problems.at[0]).is_quadratic:
            break
    return 0


cdef bint iterate(Team team, Method method) except -1 nogil:
    """Say if there is more to do. One with a Gram matrix goes on while the processor holds it."""
    while True:
        method.iterate()
        method.n_iter += 1
        if method.settled or method.n_iter >= method.budget.max_iter:
            return False
        if team.size == 1 or uses_columns(method.model):
            return True
        team.working_set.batch.runner.poll()


cdef bint is_done(Team team, Problem problem) except -1 nogil:
    certify(problem, 1)
    if team.observer and not team.stopped:
        team.observer(team.observer_context, problem)
    reason = stop_reason(problem, team.stopped)
    if reason == GO_ON:
        problem.proceed()
        return False
    conclude(problem, reason)
    return True
