"""One fit along a sequence of alphas. Subclasses supply the loss, as sums or row by row.

At each alpha a `Team` calls `load`. It then runs the method, calls `measure`, and asks `certify`
and `stop_reason`, with `proceed` between such rounds. `store` keeps the answer.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs

from riata._kernels.interface cimport require
from riata._kernels.memory cimport address, copy, extend, reserve
from riata._penalties.penalty cimport clip

# What a single fit may spend on being more exact than it promises, in multiply-adds and in passes.
cdef double SPARE_WORK = 4e5, SPARE_PASSES = 0.25
cdef double TOY_ENTRIES = 4096  # of an X whose fits get compared digit by digit, and take no time


class OffCentre(Exception):
    """A fold's rows lie so far from the shift of a column that centring would lose it."""


cdef class Problem(Workspace):
    cdef int set_up(self, Method method, Moments moments, Settings settings, coef_init) except -1:
        require(self, "loss_gap", <void*>self.loss_gap != <void*>Problem.loss_gap)
        require(
            self, "objective_error", <void*>self.objective_error != <void*>Problem.objective_error
        )
        self.method, self.model, self.penalty = method, method.model, method.penalty
        self.working_set, self.moments, self.settings = self.model.working_set, moments, settings
        self.outputs, self.history = self.penalty.outputs, History(self.penalty)
        self.initial_owner, self.initial = coef_init, <double*>address(coef_init)
        self.projection = Projection(1e-14 if self.is_quadratic else 1e-27)
        self.degrees = Degrees(method) if settings.wants_df else None
        self.record = Record(self.outputs)
        return extend(self, &self.intercepts, 0, self.outputs)

    cdef int start(self) except -1 nogil:
        """Set `null_objective`, and the `intercepts` and `null_residual` that go with it."""
        raise NotImplementedError

    cdef int retarget(self, const double* target) except -1 nogil:
        """Fit another y from the next `restart` on."""
        raise NotImplementedError

    cdef double degrees_of_freedom(self) except -1 nogil:
        return self.degrees.at_solution()

    cdef int grow(self) except -1 nogil:
        """Catch up with the working set."""
        self.penalty.restrict_to(self.working_set.size, self.working_set.features)
        reserve(self, &self.dual_scores, self.penalty.size)
        reserve(self, &self.subgradient, self.penalty.size)
        return self.method.resize(self.penalty.size)

    cdef int begin(self) except -1 nogil:
        """Set up the model at the point that has just been loaded."""
        raise NotImplementedError

    cdef int measure(self) except -1 nogil:
        """After a run of the method, find the loss and the scores at the new point.

        Also `remaining`, an estimate of the error in the objective, and `norms` and `magnitude`,
        whose product with the machine epsilon is about the rounding error of a score.
        """
        raise NotImplementedError

    cdef int proceed(self) except -1 nogil:
        """Prepare another run of the method."""
        return 0

    # The parts of the certificate that depend on the loss; see `certificate`.

    cdef int reset_dual(self) except -1 nogil:
        """Take minus the loss's gradient as the dual point."""
        copy(self.penalty.size, self.scores, self.dual_scores)
        self.projection.size, self.is_escaping, self.is_blurred = 0, False, False
        return 0

    cdef bint is_balanced(self) noexcept nogil:
        """Whether the scores of the intercepts are zero, as they are if those are implicit."""
        return True

    cdef int list_intercepts(self) except -1 nogil:
        """Begin a projection, with the intercepts if they are explicit."""
        return 0

    cdef bint measure_projection(self) except -1 nogil:
        """Set its residuals, norms and tolerances. False if they cannot be known well enough."""
        raise NotImplementedError

    cdef int curvature(
        self, Py_ssize_t count, const int32_t* coordinates, const double* vector, double* out,
    ) except -1 nogil:
        """out = X' H X vector, on these coordinates."""
        raise NotImplementedError

    cdef int correct_dual(self) except -1 nogil:
        """Take H X d off the dual point, for the projection's solution d."""
        raise NotImplementedError

    cdef double loss_gap(self, double scaling) noexcept nogil:
        """f(eta) + f*(-theta) + theta . eta, where theta is `scaling` times the dual point."""
        return NAN

    cdef double score_error(self) noexcept nogil:
        """How far a score may be from the dual point's own, per unit of its column's norm."""
        return 0

    cdef double objective_error(self) noexcept nogil:
        """What rounding leaves unknown about the objective and the gap."""
        return NAN

    cdef double intercept_error(self) noexcept nogil:
        """The rounding of an intercept when the columns' shifts are taken out of it."""
        cdef double total = 0
        if self.working_set.shifts:
            for slot in range(self.working_set.size):
                for k in range(self.outputs):
                    w = self.model.coef[slot * self.outputs + k]
                    total += fabs(self.working_set.shifts[slot] * w)
        return DBL_EPSILON * total

    cdef int save(self, Attempt* attempt) except -1 nogil:
        """Bring `intercepts` up to date, and keep what the attempt's residual will need."""
        raise NotImplementedError

    # A residual that `save` did not keep is found in two halves, with a shared pass between them.

    cdef int queue_residual(self, Attempt* attempt, Batch batch) except -1 nogil:
        return 0

    cdef void finish_residual(self, Attempt* attempt) noexcept nogil:
        pass

    # The rest is the same for every loss.

    cdef int restart(self) except -1 nogil:
        self.history.restart()
        self.method.reset()
        self.record.count, self.is_refused = 0, False
        return self.start()

    cdef int keep(self, Py_ssize_t first, const uint8_t* kept) except -1 nogil:
        """Drop the slots that are not `kept`, which are zero in the attempts from `first` on."""
        self.history.keep(first, kept)
        self.method.forget_factors()
        return self.model.keep(kept)

    cdef int forget_curvature(self) except -1 nogil:
        self.model.forget_curvature()
        return self.method.forget_factors()

    cdef int set_initial(self) except -1 nogil:
        q, attempt = self.outputs, attempt_at(self, -1)
        attempt.index, attempt.size, attempt.summary.n_iter = -1, self.penalty.size, 0
        extend(self.history, &attempt.point, 0, q + attempt.size)
        copy(q, self.intercepts, attempt.point)
        if self.initial:
            for slot in range(self.working_set.size):
                given = self.initial + q * self.working_set.features[slot]
                copy(q, given, attempt.point + q + q * slot)
        return 0

    cdef int load(self, Py_ssize_t index, double alpha) except -1 nogil:
        """Start from an earlier attempt at this alpha, or else from a prediction."""
        self.penalty.set_alpha(alpha)
        self.history.load(index, alpha)
        attempt = self.history.current
        copy(self.outputs, attempt.point, self.intercepts)
        for c in range(attempt.size):
            w = attempt.point[self.outputs + c]
            self.model.coef[c] = clip(w, self.penalty.lower[c], self.penalty.upper[c])
        self.method.n_iter = <Py_ssize_t>attempt.summary.n_iter
        self.budget = Budget(self.watch.first_error, 0, self.settings.max_iter, False)
        self.model.spare_work = spare_work(self)
        return self.begin()

    cdef bint is_at_start(self) noexcept nogil:
        """Whether the point is the one that the caller gave."""
        return self.history.current.index <= 0 and self.method.n_iter == 0

    cdef int check_centring(self, const double* weights) except -1 nogil:
        """Call after measuring columns, which may have been shifted for other row weights."""
        if self.model.columns.is_off_centre and weights != self.working_set.moments.weights:
            refuse_shifts()
        return 0

    cdef void rest(self) noexcept nogil:
        """Put each coefficient as near zero as its bounds allow."""
        for c in range(self.penalty.size):
            self.model.coef[c] = clip(0, self.penalty.lower[c], self.penalty.upper[c])

    cdef int store(self) except -1 nogil:
        """Write the current point to its attempt."""
        attempt = self.history.current
        self.history.drop_cache()
        self.save(attempt)
        copy(self.outputs, self.intercepts, attempt.point)
        copy(attempt.size, self.model.coef, attempt.point + self.outputs)
        attempt.summary.n_iter, attempt.outside = self.method.n_iter, 0
        return 0

    cdef bint commit(self, Py_ssize_t index) except -1 nogil:
        """Record a verified attempt, unless it has more than `max_features`."""
        attempt, most = attempt_at(self, index), self.settings.max_features
        if attempt.size > most and count_features(attempt, self.outputs) > most:
            return False
        n_slots = attempt.size // self.outputs
        self.record.append(n_slots, self.working_set, attempt.point, attempt.summary)
        return True


cdef double spare_work(Problem problem) noexcept nogil:
    """A path reuses its Gram matrix and its factor, and so does a concave penalty."""
    cdef bint reuses = problem.settings.is_path or not problem.penalty.is_convex
    if reuses or problem.working_set.columns is None:
        return INFINITY
    entries = problem.working_set.design.entries
    return INFINITY if entries <= TOY_ENTRIES else SPARE_WORK + SPARE_PASSES * entries


cdef Py_ssize_t count_features(const Attempt* attempt, Py_ssize_t q) noexcept nogil:
    cdef Py_ssize_t count = 0
    cdef bint used
    for slot in range(attempt.size // q):
        used = False
        for k in range(q):
            used |= attempt.point[q + slot * q + k] != 0
        count += used
    return count


cdef int refuse_shifts() except -1 with gil:
    raise OffCentre
