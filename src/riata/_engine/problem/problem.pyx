"""One fit along a sequence of alphas: where each starts, and when it is good enough.

Subclasses supply the loss. The methods come in the order in which a `Team` calls them.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs

from riata._kernels.memory cimport address, compress, copy, extend, reserve
from riata._penalties.restricted cimport clip, is_blocked, tie

cdef enum:
    NO_INDEX = -3
    MAX_STALLS = 3    # checks in a row after which rounding has hidden all progress
    MAX_IDLE = 100    # checks in a row that have lowered neither the gap nor the objective
    MAX_POLISHES = 6  # extra rounds for a fit that keeps the promise and could be exact
    IMAGE_PERIOD = 12  # alphas, of which the first two compute their images

cdef double POLISH_WORK = 2e6  # multiply-adds
cdef double SPARSE_RATIO = 0.1  # the least l1_ratio at which a solution is taken to be sparse
cdef double EXACT = 1e-9  # the violation, as a share of the L1 weight, of an exact solution


class OffCentre(Exception):
    """A fold's rows lie so far from the shift of a column that centring would lose it."""


cdef inline double rounding_floor(double rounding, double scale) noexcept nogil:
    """The gap that rounding excuses, in an objective of this size."""
    return min(4 * rounding, 1e-9 * scale)


cdef inline double target_of(double tol, double null_objective, double floor) noexcept nogil:
    return max(2 * tol * null_objective, floor)


@cython.ufunc
cdef double gap_target(
    double tol, double null_objective, double objective, double rounding,
) noexcept nogil:
    """The largest gap of a converged fit, for the solvers that are outside the engine."""
    return target_of(tol, null_objective, rounding_floor(rounding, max(null_objective, objective)))


cdef class Problem(Workspace):
    """A small support ends with a Newton step. Where the loss or the penalty is not quadratic, a
    single fit repeats that until it is exact; along a path, the promise is enough.
    """

    def __init__(
        self, WorkingSet working_set, Moments moments, Subproblem sub, double tol,
        Py_ssize_t max_iter, bint is_path, coef_init, max_features, bint wants_df,
    ):
        self.working_set, self.moments, self.sub = working_set, moments, sub
        self.terms, self.penalty, self.outputs = sub.terms, sub.terms.penalty, sub.outputs
        self.tol, self.max_iter, self.degrees = tol, max_iter, Degrees(sub) if wants_df else None
        self.max_checks = max_iter
        self.polishes = not is_path or (self.is_quadratic and self.terms.separable)
        self.initial_owner, self.initial = coef_init, <double*>address(coef_init)
        self.max_features = self.penalty.n_features if max_features is None else max_features
        self.projection = Projection(1e-14 if self.is_quadratic else 1e-27)
        self.record = Record(self.outputs)
        extend(self, &self.intercepts, 0, self.outputs)

    cdef void retarget(self, const double* target) noexcept nogil:
        """Fit another y from the next `restart` on."""

    cdef int start(self) except -1 nogil:
        """Set `null_objective`, and the `intercepts` and `null_residual` that go with it."""
        return 0

    cdef int grow(self) except -1 nogil:
        """Catch up with the working set."""
        self.terms.cover(self.working_set.size, self.working_set.features)
        reserve(self, &self.dual_scores, self.terms.size)
        reserve(self, &self.subgradient, self.terms.size)
        return self.sub.resize(self.terms.size)

    cdef int begin(self) except -1 nogil:
        """Set up the subproblem at the point that has just been loaded."""
        return 0

    cdef int measure(self) except -1 nogil:
        """After a run of the subproblem, find the loss and the scores at the new point.

        Also `remaining`, an estimate of the error in the objective, and `norms` and `magnitude`,
        whose product with the machine epsilon is about the rounding error of a score.
        """
        return 0

    cdef int proceed(self) except -1 nogil:
        """Prepare another run of the subproblem."""
        return 0

    # The parts of the certificate that depend on the loss; see `certificate`.

    cdef int reset_dual(self) except -1 nogil:
        """Take minus the loss's gradient as the dual point."""
        copy(self.terms.size, self.scores, self.dual_scores)
        self.projection.size, self.is_escaping, self.is_blurred = 0, False, False
        return 0

    cdef bint is_balanced(self) noexcept nogil:
        """Whether the scores of the intercepts are zero."""
        return True

    cdef int list_intercepts(self) except -1 nogil:
        """Begin a projection, with the intercepts if they are explicit."""
        return 0

    cdef bint measure_projection(self) except -1 nogil:
        """Set its residuals, norms and tolerances. False if they cannot be known well enough."""
        return False

    cdef int curvature(
        self, Py_ssize_t count, const int32_t* coordinates, const double* vector, double* out,
    ) except -1 nogil:
        return 0

    cdef int correct_dual(self) except -1 nogil:
        """Take H X d off the dual point, for the projection's solution d."""
        return 0

    cdef double loss_gap(self, double shrink) noexcept nogil:
        """f(eta) + f*(-theta) + theta . eta, at theta = shrink times the dual point."""
        return 0

    cdef double score_error(self) noexcept nogil:
        """How far a score may be from the dual point's own, per unit of its column's norm."""
        return 0

    cdef double objective_error(self) noexcept nogil:
        """What rounding leaves unknown about the objective and the gap."""
        return 0

    cdef double intercept_error(self) noexcept nogil:
        """The rounding of an intercept when the columns' shifts are taken out of it."""
        cdef double total = 0
        if self.working_set.shifts:
            for slot in range(self.working_set.size):
                for k in range(self.outputs):
                    w = self.sub.coef[slot * self.outputs + k]
                    total += fabs(self.working_set.shifts[slot] * w)
        return DBL_EPSILON * total

    cdef int save(self, Attempt* attempt) except -1 nogil:
        """Bring `intercepts` up to date, and keep what the attempt's residual will need."""
        return 0

    cdef int queue_residual(self, Attempt* attempt, Batch batch) except -1 nogil:
        return 0

    cdef void finish_residual(self, Attempt* attempt) noexcept nogil:
        pass

    # The rest is the same for every loss.

    cdef int restart(self) except -1 nogil:
        for i in range(RING):
            self.attempts[i].index = NO_INDEX
        self.imaged[:] = [NO_INDEX, NO_INDEX]
        self.sub.size = 0
        self.start()
        self.goal = self.tol / 100 * self.null_objective
        return 0

    cdef void mark_used(self, Py_ssize_t first, uint8_t* used) noexcept nogil:
        """Mark the slots that are not zero in some attempt from `first` on."""
        q = self.outputs
        for i in range(RING):
            attempt = &self.attempts[i]
            for c in range(attempt.size if attempt.index >= max(first, -1) else 0):
                if attempt.point[q + c] != 0:
                    used[c // q] = True

    cdef int keep(self, Py_ssize_t first, const uint8_t* kept) except -1 nogil:
        """Cut the attempts from `first` on down to the slots that will stay in the working set."""
        q = self.outputs
        for i in range(RING):
            attempt = &self.attempts[i]
            size = attempt.size // q if attempt.index >= max(first, -1) else 0
            attempt.size = compress(size, q, kept, attempt.point + q, attempt.point + q)
        return self.sub.keep(kept)

    cdef int set_initial(self) except -1 nogil:
        q, attempt = self.outputs, attempt_at(self, -1)
        attempt.index, attempt.size, attempt.summary.n_iter = -1, self.terms.size, 0
        extend(self, &attempt.point, 0, q + attempt.size)
        copy(q, self.intercepts, attempt.point)
        for slot in range(self.working_set.size if self.initial else 0):
            given = self.initial + q * self.working_set.features[slot]
            copy(q, given, attempt.point + q + q * slot)
        return 0

    cdef int load(self, Py_ssize_t index, double alpha) except -1 nogil:
        """Start from an earlier attempt at this alpha, or else from a prediction."""
        self.terms.set_alpha(alpha)
        self.current = attempt = attempt_at(self, index)
        self.reach = 0
        if attempt.index != index:
            predict(self, attempt, attempt_at(self, index - 1), attempt_at(self, index - 2), alpha)
            attempt.index, attempt.summary.n_iter = index, 0
        pad(self, attempt)
        attempt.alpha, attempt.verified = alpha, False
        copy(self.outputs, attempt.point, self.intercepts)
        for c in range(attempt.size):
            w = attempt.point[self.outputs + c]
            self.sub.coef[c] = clip(w, self.terms.lower[c], self.terms.upper[c])
        self.sub.n_iter, self.sub.max_iter = <Py_ssize_t>attempt.summary.n_iter, self.max_iter
        self.sub.goal, self.sub.goal_share, self.sub.is_rough = self.goal, 0, False
        self.n_checks = self.n_stalls = self.n_idle = self.n_polishes = 0
        self.last_gap = self.least_gap = self.least_objective = INFINITY
        self.is_slow = False
        self.wanted_gap = (2 if trusts_estimate(self) else 0.01) * self.tol * self.null_objective
        return self.begin()

    cdef int save_image(self, Py_ssize_t length, const double* image) except -1 nogil:
        parity = self.current.index & 1
        reserve(self, &self.images[parity], length)
        copy(length, image, self.images[parity])
        self.imaged[parity] = self.current.index
        return 0

    cdef bint predict_image(self, Py_ssize_t length, double* image, double* rest) noexcept nogil:
        """Extrapolate the saved images as the point was, which saves a pass over the columns.

        `rest` is what the coefficients have besides: zero, but for those that were confined.
        """
        index, reach, q = self.current.index, self.reach, self.outputs
        last, earlier = attempt_at(self, index - 1), attempt_at(self, index - 2)
        newer, older = self.images[~index & 1], self.images[index & 1]
        if self.imaged[~index & 1] != index - 1 or self.imaged[index & 1] != index - 2:
            return False
        # Both images are renewed, or the older one's error would pass for a slope, and grow.
        if reach == 0 or index % IMAGE_PERIOD < 2:
            return False
        for i in range(length):
            image[i] = newer[i] + reach * (newer[i] - older[i])
        for c in range(self.terms.size):
            w = last.point[q + c]
            rest[c] = self.sub.coef[c] - (w + reach * (w - earlier.point[q + c]))
        return True

    cdef bint is_at_start(self) noexcept nogil:
        """Whether the point is the one that the caller gave."""
        return self.current.index <= 0 and self.sub.n_iter == 0

    cdef int check_centring(self, const double* weights) except -1 nogil:
        """Call after measuring columns, which may have been shifted for other row weights."""
        if self.sub.columns.is_off_centre and weights != self.working_set.moments.weights:
            refuse_shifts()
        return 0

    cdef void rest(self) noexcept nogil:
        """Put each coefficient as near zero as its bounds allow."""
        for c in range(self.terms.size):
            self.sub.coef[c] = clip(0, self.terms.lower[c], self.terms.upper[c])

    cdef int store(self) except -1 nogil:
        """Write the current point to its attempt."""
        attempt = self.current
        self.imaged[attempt.index & 1] = NO_INDEX
        self.save(attempt)
        copy(self.outputs, self.intercepts, attempt.point)
        copy(attempt.size, self.sub.coef, attempt.point + self.outputs)
        attempt.summary.n_iter, attempt.outside = self.sub.n_iter, 0
        attempt.slack = max(min(1 / self.shrink - 1, 100 * self.tol, twin_slack(self)), 1e-12)
        return 0

    cdef bint is_done(self, bint stop) except -1 nogil:
        """Judge the certificate that has just been made. If it falls short, aim lower."""
        scale = max(self.null_objective, self.objective)
        floor = rounding_floor(self.rounding + scaling_loss(self), scale)
        target = target_of(self.tol, self.null_objective, floor)
        estimate_target = max(self.tol / 100 * self.null_objective, floor)
        wanted = max(self.wanted_gap, floor)
        cdef bint converged = self.gap <= target < INFINITY
        cdef bint complete = (
            self.gap <= wanted < INFINITY and self.violation <= max(100 * self.tol, 4 * tie())
            and min(self.gap, self.remaining + self.rounding) <= estimate_target
            and not self.is_escaping
        )
        stop = stop or self.sub.n_iter >= self.max_iter
        if not stop and is_stuck(self, estimate_target):
            stop = True
            if self.is_escaping:
                self.unbounded, converged = True, False
        if self.sub.settled and not self.sub.is_exact:
            aim(self, max(self.gap / wanted, self.violation / (100 * self.tol)))
        if not (stop or (complete and not wants_polish(self))):
            return False
        df = self.degrees.at_solution() if self.degrees is not None else 0
        self.current.summary = Summary(
            self.objective, self.loss, self.gap, self.null_objective, df, 0, converged, complete
        )
        self.current.exhausted = self.sub.n_iter >= self.max_iter
        self.store()
        return True

    cdef bint commit(self, Py_ssize_t index) except -1 nogil:
        """Record a verified attempt, unless it has more than `max_features`."""
        cdef Py_ssize_t n_features = 0
        cdef bint used
        q, attempt = self.outputs, attempt_at(self, index)
        for slot in range(attempt.size // q if attempt.size > self.max_features else 0):
            used = False
            for k in range(q):
                used |= attempt.point[q + slot * q + k] != 0
            n_features += used
        if n_features > self.max_features:
            return False
        self.record.append(attempt.size // q, self.working_set, attempt.point, attempt.summary)
        return True


cdef bint trusts_estimate(Problem problem) noexcept nogil:
    """Whether the fall of the objective says how much of it is left, or only the gap can.

    Sweeps over a sparse support converge linearly, and `twin_slack` covers their flat directions.
    Nothing covers those of gradient steps, of groups, of coupled outputs or of a dense solution.
    """
    cdef bint sweeps_coordinates = problem.terms.separable and not problem.sub.is_gradual
    return sweeps_coordinates and problem.outputs == 1 and problem.penalty.l1_ratio >= SPARSE_RATIO


cdef double scaling_loss(Problem problem) noexcept nogil:
    """The gap at an exact solution, where the error in the scores forces some dual scaling."""
    cdef double worst = 0, error = problem.score_error()
    if problem.gap <= problem.tol / 100 * problem.null_objective:
        return 0
    for c in range(problem.terms.size):
        if problem.terms.l1[c] > 0 and error * problem.norms[c] > worst * problem.terms.l1[c]:
            worst = error * problem.norms[c] / problem.terms.l1[c]
    return worst * (problem.objective - problem.loss)


cdef bint is_stuck(Problem problem, double estimate_target) noexcept nogil:
    """Note the progress since the last check, and say whether to hope for no more."""
    problem.n_checks += problem.sub.settled or not problem.is_quadratic
    problem.is_slow |= problem.n_checks > 2 and problem.gap > 0.3 * problem.last_gap
    problem.is_slow &= problem.terms.has_dual
    problem.last_gap, problem.n_idle = problem.gap, problem.n_idle + 1
    gain = problem.least_objective - problem.objective
    if problem.gap < 0.99 * problem.least_gap or gain > problem.rounding + estimate_target / 1000:
        problem.least_gap = min(problem.least_gap, problem.gap)
        problem.least_objective, problem.n_idle = problem.objective, 0
    cdef bint stalled = problem.remaining <= 1e-28 * problem.magnitude * problem.magnitude
    problem.n_stalls = problem.n_stalls + 1 if stalled else 0
    if problem.is_escaping and problem.gap <= max(problem.wanted_gap, estimate_target):
        if problem.remaining <= 1e-11 * problem.null_objective:
            return True
    if problem.is_blurred or problem.n_checks > problem.max_checks:
        return True
    if not problem.rounding < INFINITY:
        return True
    if problem.rounding > estimate_target and problem.remaining <= problem.rounding:
        return problem.is_quadratic or problem.n_idle > MAX_STALLS
    return problem.n_stalls > MAX_STALLS + 2 or problem.n_idle > MAX_IDLE


cdef int refuse_shifts() except -1 with gil:
    raise OffCentre


cdef int pad(Problem problem, Attempt* attempt) except -1 nogil:
    """Give an attempt zeros for the features that came after it."""
    q, size = problem.outputs, problem.terms.size
    extend(problem, &attempt.point, q + attempt.size, q + size)
    attempt.size = size
    return 0


cdef int predict(
    Problem problem, Attempt* attempt, Attempt* last, Attempt* earlier, double alpha,
) except -1 nogil:
    """Continue the line through the last two solutions: between kinks, the lasso's path is one."""
    q = problem.outputs
    attempt.size = 0
    pad(problem, attempt)
    pad(problem, last)
    copy(q + last.size, last.point, attempt.point)
    if last.index < 1 or not earlier.alpha > last.alpha:
        return 0
    pad(problem, earlier)
    problem.reach = min((last.alpha - alpha) / (earlier.alpha - last.alpha), 1.5)
    for i in range(q + last.size):
        attempt.point[i] += problem.reach * (last.point[i] - earlier.point[i])
    problem.terms.confine(last.point + q, attempt.point + q)
    return 0


cdef void aim(Problem problem, double excess) noexcept nogil:
    """Set the goal at which the certificate should just pass, being `excess` times too large now.

    Near the optimum, the gap and the violation go as the square root of the error.
    """
    share = 0.5 / max(excess * excess, 1e-12)
    goal = problem.remaining * (clip(share, 1e-3, 0.3) if excess > 1 else share)
    problem.sub.goal = min(goal, problem.tol / 100 * problem.null_objective)
    problem.goal = max(problem.sub.goal, problem.goal / 10) if goal > 0 else problem.goal


cdef double twin_slack(Problem problem) noexcept nogil:
    """The violation, as a share of its L1 weight, that is harmless in a feature that is left out.

    It may be the near twin of one in the support. Taking that one's place would gain the violation
    times that one's penalty, which is far more than a step in its own coordinate suggests.
    """
    cdef double largest = 0
    for c in range(problem.terms.size):
        largest = max(largest, problem.terms.l1[c] * fabs(problem.sub.coef[c]))
    return problem.tol / 100 * problem.null_objective / largest if largest > 0 else INFINITY


cdef bint lacks_a_twin(Problem problem) noexcept nogil:
    limit = 1 + twin_slack(problem)
    for c in range(problem.terms.size if problem.terms.separable else 0):
        score = problem.scores[c]
        if problem.sub.coef[c] == 0 and fabs(score) > limit * problem.terms.l1[c] > 0:
            if not is_blocked(problem.terms, c, 0, score):
                return True
    return False


cdef bint wants_polish(Problem problem) noexcept nogil:
    if not (problem.sub.can_be_exact() and (problem.polishes or lacks_a_twin(problem))):
        return False
    # Coupled outputs converge only linearly, so they get more rounds where a round costs little.
    cost = problem.sub.columns.sweep_cost(0) if problem.sub.columns is not None else POLISH_WORK
    # Still more while the gap does not prove the estimate, which a flat valley can deceive.
    cdef bint is_proven = problem.gap <= problem.tol / 100 * problem.null_objective
    rounds = MAX_POLISHES * (10.0 if is_proven else 100.0)
    if problem.n_polishes >= max(MAX_POLISHES, min(POLISH_WORK / cost, rounds)):
        return False
    problem.n_polishes += 1
    return problem.violation > EXACT or not (
        problem.sub.is_exact and problem.gap <= EXACT * problem.null_objective
    )
