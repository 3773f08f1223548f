"""A piecewise linear loss, by the method of multipliers (Rockafellar, 1976).

Each round is a proximal Newton step on the loss's `Envelope`. Once that is nearly minimised, its
centre moves to its residuals and its band narrows. Those residuals are always a dual point of the
loss itself, so the objective and the duality gap owe nothing to the smoothing.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt

from riata._design.moments cimport Moments
from riata._engine.methods.method cimport Method
from riata._engine.predictor cimport Predictor
from riata._engine.problem.envelope cimport Envelope
from riata._engine.problem.history cimport Attempt
from riata._engine.problem.problem cimport Settings, attempt_at
from riata._engine.problem.rows cimport RowProblem
from riata._engine.quadratic.hessian cimport Hessian
from riata._engine.quadratic.thin_triangle cimport ThinTriangle
from riata._kernels.memory cimport clear, copy, reserve
from riata._kernels.summation cimport total_of
from riata._penalties.penalty cimport clip

cdef enum:
    FIRST_BUDGET = 64  # of iterations for a model, beyond as many as all before it took
    PATIENCE = 10      # idle checks, after which nothing is put off until the fit is nearly done

# Widths of the band, as shares of a typical distance from the kink.
cdef double FIRST_WIDTH = 1, WARM_WIDTH = 0.03, LEAST_WIDTH = 1e-9
cdef double NARROWING = 0.3
cdef double SOLVED = 0.3  # a step's gain, over the proximal term, at which the centre moves
cdef double SETTLED = 1e-4  # and over the wanted gap, at which the rows in the band are known
cdef double INNER_SHARE = 0.003  # of its progress, that a model may leave undone
cdef double FIRST_DAMPING = 0.03, LEAST_DAMPING = 1e-8
cdef double FULL_SIZE = 0.03  # a mean dual value, from which on all of the domain is in use
cdef double DUST = 300  # times the wanted gap: an effect on eta that a true zero may still have
cdef double NOISE = 16 * DBL_EPSILON


cdef class Multipliers(RowProblem):
    cdef Envelope envelope
    cdef ThinTriangle gram
    cdef double* change   # of eta, in a step
    cdef double* step     # the same, of the intercepts and then the coefficients
    cdef double* unswept  # the intercepts and coefficients before `sweep_dust`
    cdef double scale     # a typical distance from the kink, in the null model
    cdef double damping
    cdef double proximal  # what `Envelope.evaluate` last returned
    cdef double own_gap   # the loss's share of the duality gap, before scaling
    cdef bint is_swept
    cdef bint has_moved   # since the point was loaded
    cdef Py_ssize_t first_iter

    def __init__(self, Predictor predictor):
        RowProblem.__init__(self, predictor)
        self.envelope = Envelope(predictor)
        reserve(self, &self.change, predictor.length)

    cdef int set_up(self, Method method, Moments moments, Settings settings, coef_init) except -1:
        RowProblem.set_up(self, method, moments, settings, coef_init)
        self.model.gram = self.gram = ThinTriangle(self.model.columns)
        return 0

    cdef int start(self) except -1 nogil:
        """In the narrowest band, the rows on their kinks share what the intercepts need."""
        RowProblem.start(self)
        self.envelope.locate()
        self.scale = self.envelope.typical_distance()
        # Only the gap can say how far off a fit is, and outliers in y must not loosen it.
        self.gap_scale = min(self.null_objective, self.outputs * self.scale)
        self.envelope.width = NOISE * self.scale
        self.envelope.centre_on(self.null_residual)
        if self.moments.centred:
            for k in range(self.outputs):
                self.envelope.balance(k)
        self.envelope.evaluate()
        copy(self.predictor.length, self.predictor.rows.residual, self.null_residual)
        self.envelope.width, self.envelope.unit = FIRST_WIDTH * self.scale, 1
        return 0

    cdef int grow(self) except -1 nogil:
        RowProblem.grow(self)
        reserve(self, &self.unswept, self.outputs + self.penalty.size)
        return reserve(self, &self.step, self.outputs + self.penalty.size)

    cdef int begin(self) except -1 nogil:
        self.predictor.move_to(self.intercepts, self.model.coef)
        if self.method.n_iter == 0 and not objective_of(self) <= 2 * self.null_objective:
            self.rest()  # the start is worse than none
            self.predictor.fit_null(self.intercepts)
            self.predictor.move_to(self.intercepts, self.model.coef)
        copy(self.predictor.length, nearest_dual(self), self.predictor.dual)
        self.envelope.locate()
        self.envelope.centre_on(self.predictor.dual)
        width = max(self.envelope.width * self.envelope.unit, WARM_WIDTH * self.scale)
        self.envelope.width, self.envelope.unit = width, 1
        self.damping, self.first_iter = FIRST_DAMPING, self.method.n_iter
        return linearise(self)

    cdef int measure(self) except -1 nogil:
        """A point that has only been loaded keeps the dual point that was stored with it."""
        self.has_moved = self.method.n_iter > self.first_iter
        self.is_swept = False
        if self.has_moved:
            take_step(self)
            copy(self.predictor.length, self.predictor.rows.residual, self.predictor.dual)
        self.loss = self.predictor.value
        self.own_gap = self.predictor.family.gap(self.predictor.rows, self.predictor.dual, 1)
        self.remaining = self.own_gap + self.method.progress
        find_norms(self)
        return self.find_scores(self.predictor.dual, self.scores)

    cdef int proceed(self) except -1 nogil:
        undo_sweep(self)
        # Once the loss's own gap is small enough, all that is left is to minimise this envelope.
        cdef bint is_ending = 2 * self.own_gap <= self.watch.wanted_gap < self.certificate.gap
        # With no loss left that gap is always small, though the centre may still be far off.
        is_ending &= self.watch.n_idle <= PATIENCE and self.proximal <= self.certificate.objective
        if self.method.progress <= SOLVED * self.proximal and not is_ending:
            self.envelope.centre_on(self.predictor.dual)
            if self.own_gap > self.certificate.rounding:
                self.envelope.width = max(NARROWING * self.envelope.width, LEAST_WIDTH * self.scale)
        return linearise(self)

    cdef bint measure_projection(self) except -1 nogil:
        """A projection is dear, so it waits until it could end the fit."""
        left = self.own_gap + self.method.progress / SETTLED
        cdef bint is_due = left <= self.watch.wanted_gap + 4 * self.certificate.rounding
        is_due |= self.watch.n_idle > PATIENCE or self.method.n_iter >= self.settings.max_iter
        if not is_due:
            return False
        RowProblem.measure_projection(self)
        return self.has_moved or self.projection.is_solved()

    cdef double objective_error(self) noexcept nogil:
        """The error of eta passes straight into the loss."""
        cdef double total = 0
        rows = self.predictor.rows
        for k in range(self.outputs):
            for i in range(rows.count):
                total += rows.weights[i] * fabs(rows.eta[k * rows.count + i])
        for c in range(self.penalty.size):
            total += fabs(self.model.coef[c]) * self.norms[c] / self.intercept_norm
        error = NOISE * self.certificate.objective + 2 * DBL_EPSILON * total
        return min(error + self.intercept_error(), self.certificate.objective)

    cdef int save(self, Attempt* attempt) except -1 nogil:
        reserve(self.history, &attempt.residual, self.predictor.length)
        copy(self.predictor.length, self.dual.theta, attempt.residual)
        return 0


cdef const double* nearest_dual(Multipliers problem) noexcept nogil:
    """That of the last attempt at this alpha, or else at the one before."""
    if problem.method.n_iter > 0:
        return problem.history.current.residual
    earlier = attempt_at(problem, max(problem.history.current.index - 1, -1))
    return earlier.residual if earlier.summary.n_iter > 0 else problem.null_residual


cdef void widen_band(Multipliers problem) noexcept nogil:
    """Where a weak penalty lets the loss reach 0, the dual values are as small as the objective.

    The band widens to match. Otherwise the model would be as stiff as a set of constraints.
    """
    size = max(problem.envelope.mean_centre(), objective_of(problem) / problem.scale)
    unit = clip(size / FULL_SIZE, DBL_EPSILON, problem.envelope.unit)
    problem.envelope.width *= problem.envelope.unit / unit
    problem.envelope.unit = unit


cdef int linearise(Multipliers problem) except -1 nogil:
    """Make the model the envelope's quadratic model at the current point."""
    widen_band(problem)
    problem.envelope.evaluate()
    problem.envelope.find_weights(problem.damping, problem.weights)
    problem.forget_curvature()
    if not measure_thinned(problem):
        problem.model.columns.set_weights(problem.weights, problem.outputs)
        problem.model.columns.measure(problem.predictor.rows.residual, problem.model.slope)
    copy(problem.penalty.size, problem.model.coef, problem.model.anchor)
    problem.method.begin()
    problem.budget.error, problem.budget.share = 1e-30 * problem.scale, INNER_SHARE
    problem.budget.max_iter = min(
        2 * problem.method.n_iter + FIRST_BUDGET, problem.settings.max_iter
    )
    hessian = problem.model.form
    clear((<Hessian>hessian).stride * problem.outputs, (<Hessian>hessian).cache)
    problem.model.cache_age = 0
    return 0


cdef bint measure_thinned(Multipliers problem) except -1 nogil:
    """Weigh the columns by a sample of the rows, unless it loses a column or steps are failing."""
    rows = problem.predictor.rows
    if problem.damping > FIRST_DAMPING or not problem.gram.thin(problem.weights, rows.curvature):
        return False
    problem.model.columns.set_weights(problem.gram.thinned, 1)
    problem.model.columns.measure(rows.residual, problem.model.slope)
    for slot in range(problem.working_set.size):
        if problem.model.columns.diagonal[slot] == 0:
            return False
    return True


cdef int take_step(Multipliers problem) except -1 nogil:
    """Search the line to the model's solution. The penalty is taken at its chord, a bound."""
    q, coef, anchor = problem.outputs, problem.model.coef, problem.model.anchor
    find_step(problem)
    problem.predictor.multiply(problem.step, problem.step + q, problem.change)
    rise = problem.penalty.change(anchor, coef)
    length = problem.envelope.advance(problem.change, problem.weights, rise)
    if length < 1:
        for c in range(problem.penalty.size):
            w = anchor[c] + length * problem.step[q + c]
            coef[c] = clip(w, problem.penalty.lower[c], problem.penalty.upper[c])
    if problem.moments.centred:
        for k in range(q):
            problem.intercepts[k] += length * problem.step[k] + problem.envelope.balance(k)
    damping = problem.damping / (10 if length > 0.5 else max(length, 0.1))
    # A fit may be idle because even the least damping lets a row with a huge entry pin its column.
    least = DBL_EPSILON ** 2 if problem.watch.n_idle else LEAST_DAMPING
    problem.damping = clip(damping, min(least, problem.damping), 1)
    problem.predictor.move_to(problem.intercepts, coef)
    sweep_dust(problem)
    problem.proximal = problem.envelope.evaluate()
    return 0


cdef int sweep_dust(Multipliers problem) except -1 nogil:
    """Where many rows tie on their kinks, coefficients that should be zero only tend to it.

    Set them to zero, if that costs little, in the point that is certified. `proceed` undoes it.
    """
    cdef bint is_empty = True
    q, coef, before = problem.outputs, problem.model.coef, objective_of(problem)
    copy(q, problem.intercepts, problem.unswept)
    copy(problem.penalty.size, coef, problem.unswept + q)
    for c in range(problem.penalty.size):
        if is_dust(problem, c):
            coef[c], problem.is_swept = 0, True
        is_empty &= coef[c] == 0
    if not problem.is_swept:
        return 0
    if is_empty:
        problem.predictor.fit_null(problem.intercepts)
    problem.predictor.move_to(problem.intercepts, coef)
    allowed = min(problem.watch.wanted_gap / 4, problem.settings.tol * before)
    if objective_of(problem) > before + allowed:
        undo_sweep(problem)
        problem.predictor.move_to(problem.intercepts, coef)
    return 0


cdef bint is_dust(Multipliers problem, Py_ssize_t c) noexcept nogil:
    if problem.penalty.l1[c] == 0 or problem.penalty.lower[c] > 0 or problem.penalty.upper[c] < 0:
        return False
    reach = problem.moments.reach[problem.working_set.features[c // problem.outputs]]
    return 0 < fabs(problem.model.coef[c]) * reach < DUST * problem.watch.wanted_gap


cdef void undo_sweep(Multipliers problem) noexcept nogil:
    if problem.is_swept:
        copy(problem.outputs, problem.unswept, problem.intercepts)
        copy(problem.penalty.size, problem.unswept + problem.outputs, problem.model.coef)
    problem.is_swept = False


cdef inline double objective_of(Multipliers problem) noexcept nogil:
    return problem.predictor.value + problem.penalty.value(problem.model.coef)


cdef void find_step(Multipliers problem) noexcept nogil:
    """The intercepts follow the weighted means of the columns, and balance the residuals."""
    q, n, means = problem.outputs, problem.predictor.rows.count, problem.model.columns.means
    clear(q, problem.step)
    if problem.moments.centred:
        for k in range(q):
            total = total_of(n, problem.predictor.rows.residual + k * n)
            problem.step[k] = total / problem.model.columns.totals[k]
            problem.method.progress += problem.step[k] * total / 2
    for c in range(problem.penalty.size):
        problem.step[q + c] = problem.model.coef[c] - problem.model.anchor[c]
        problem.step[c % q] -= means[c] * problem.step[q + c]


cdef void find_norms(Multipliers problem) noexcept nogil:
    """As for a parabola of typical curvature. The dual values are given, and so have no error."""
    problem.magnitude = sqrt(problem.scale)
    problem.intercept_norm = 1 / problem.magnitude
    for c in range(problem.penalty.size):
        j = problem.working_set.features[c // problem.outputs]
        problem.norms[c] = problem.moments.reach[j] * problem.intercept_norm
