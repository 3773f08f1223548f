"""Any smooth loss, by proximal Newton (Lee, Sun and Saunders, 2014).

Each round minimises a weighted least-squares model, and then searches along the line to it.
The model's slope is always exact. Its weights may be those of an earlier point, for as long
as the extra steps cost less than a new Gram matrix.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from riata._engine.problem.history cimport Attempt
from riata._engine.quadratic.hessian cimport Hessian
from riata._engine.tolerance cimport kkt_share
from riata._kernels.memory cimport clear, copy, extend, reserve
from riata._kernels.summation cimport total_of
from riata._penalties.penalty cimport clip

cdef enum:
    MAX_HALVINGS = 60
    FIRST_BUDGET = 64  # of iterations for a model, beyond as many as all before it took
    LOSS_COST = 80  # of one row, in multiply-adds

cdef double INNER_SHARE = 0.02  # of its progress, that a model may leave undone
cdef double COUPLED_SHARE = 0.2  # and one that leaves out how the outputs are coupled
cdef double COUPLED_STEPS = 3  # that such a model's weights serve at least
cdef double STALE_RATE = 0.3    # of convergence, at which the weights are too old
cdef double LARGE_GAIN = 0.01   # the gain, as a share of the loss, of a step that outdates them
cdef double LEAST_LEFT = 0.2  # the least share of a step's gain that is taken to be left
cdef double SMALL_GAIN = 1e-4   # and of one that the model should foresee well
cdef double LEAST_DAMPING = 1e-8  # the floor on a row's curvature, as a share of the typical one
cdef double NOISE = 16 * DBL_EPSILON


cdef class Glm(RowProblem):
    def __cinit__(self):
        self.anderson = Anderson()

    cdef int start(self) except -1 nogil:
        reserve(self, &self.imbalance, self.outputs)
        self.damping = 1e-2 if self.predictor.family.is_exponential else 1
        self.rate, self.must_refresh, self.omits_coupling = 0.3, True, self.outputs > 1
        return RowProblem.start(self)

    cdef int grow(self) except -1 nogil:
        RowProblem.grow(self)
        size = self.outputs + self.penalty.size
        reserve(self, &self.origin, size)
        reserve(self, &self.point, size)
        return reserve(self, &self.metric, size)

    cdef int begin(self) except -1 nogil:
        eta, rest = self.dual.theta, self.model.step
        if self.history.predict_cache(self.predictor.length, eta, self.model.coef, rest):
            self.predictor.move_from(eta, NULL, rest)
        else:
            self.predictor.move_to(self.intercepts, self.model.coef)
        penalty = self.penalty.value(self.model.coef)
        worst = (2 if self.is_at_start() else 10) * self.null_objective
        if self.is_at_start() and worst < self.predictor.value + penalty < INFINITY:
            # A warm start comes without its intercepts, and may be bad only for want of them.
            self.predictor.balance(self.intercepts, 1e-6 * self.null_objective)
            worst = self.null_objective
        if not self.predictor.value + penalty <= worst:
            self.rest()  # the start is worse than none
            self.predictor.fit_null(self.intercepts)
            self.predictor.move_to(self.intercepts, self.model.coef)
        self.last_progress = 0
        self.predictor.balance(self.intercepts, 1e-6 * self.null_objective)
        self.anderson.restart(self.outputs + self.penalty.size, 0)
        self.budget.share = COUPLED_SHARE if self.omits_coupling else INNER_SHARE
        return linearise(self, False)

    cdef int measure(self) except -1 nogil:
        self.method.progress += find_imbalance(self)
        if not self.method.progress + self.penalty.value(self.model.coef) < INFINITY:
            copy(self.penalty.size, self.model.anchor, self.model.coef)  # the model overflowed
            self.method.progress, self.must_refresh = 0, True
        progress, self.n_steps = self.method.progress, 0
        if progress > 0:
            take_step(self)
        self.predictor.balance(self.intercepts, intercept_tolerance(self, progress))
        if self.last_progress > 0:
            rate = min(progress / self.last_progress, 0.99)
            self.rate = max(rate, 0.7 * self.rate)
            self.must_refresh |= rate > STALE_RATE and not self.omits_coupling
        self.must_refresh |= progress > LARGE_GAIN * self.loss
        self.last_progress, self.loss = progress, self.predictor.value
        least = 30.0 if self.outputs > 1 else LEAST_LEFT  # extrapolation makes the rate erratic
        self.remaining = progress * max(10 * self.rate / (1 - self.rate), least)
        if not self.method.is_exact:
            self.remaining += self.method.remaining
        self.find_scores(self.predictor.dual, self.scores)
        return self.find_rounding(self.model.columns.norms)

    cdef int proceed(self) except -1 nogil:
        self.stale_work += step_cost(self)
        if self.watch.is_slow and self.n_steps:
            follow_certificate(self)
            self.must_refresh, self.last_progress = True, 0
            self.predictor.balance(self.intercepts, 1e-22 * self.predictor.value)
            self.anderson.restart(self.outputs + self.penalty.size, 0)
        return linearise(self, True)

    cdef int list_intercepts(self) except -1 nogil:
        self.n_steps = 0
        return RowProblem.list_intercepts(self)

    cdef int correct_dual(self) except -1 nogil:
        size = self.outputs + self.penalty.size
        RowProblem.correct_dual(self)
        if self.n_steps == 0:
            extend(self, &self.steps, 0, 2 * size)
        for i in range(self.projection.size):
            self.steps[self.outputs + self.projection.coordinates[i]] += self.projection.solution[i]
        if self.n_steps == 0:
            copy(size, self.steps, self.steps + size)
        self.n_steps += 1
        return 0

    cdef int save(self, Attempt* attempt) except -1 nogil:
        reserve(self.history, &attempt.residual, self.predictor.length)
        copy(self.predictor.length, self.dual.theta, attempt.residual)
        if self.working_set.is_frugal:
            return 0
        return self.history.save_cache(self.predictor.length, self.predictor.rows.eta)


cdef double step_cost(Glm glm) noexcept nogil:
    """Of one more step, as far as old weights are to blame: coupled outputs take many anyway."""
    work = glm.model.columns.sweep_cost(glm.penalty.size) + LOSS_COST * glm.predictor.length
    return work / glm.outputs


cdef int linearise(Glm glm, bint has_scores) except -1 nogil:
    """Make the model the quadratic model at the current point."""
    least = COUPLED_STEPS * step_cost(glm) if glm.omits_coupling else 0
    glm.is_fresh = glm.must_refresh or glm.stale_work >= max(glm.model.invested, least)
    if glm.is_fresh:
        refresh_weights(glm)
    if glm.model.columns.size < glm.working_set.size or glm.is_fresh:
        glm.model.columns.measure(glm.predictor.dual, glm.model.slope)
        glm.check_centring(glm.predictor.rows.weights)
    if not glm.is_fresh:
        if not has_scores:
            glm.find_scores(glm.predictor.dual, glm.scores)
        copy(glm.penalty.size, glm.scores, glm.model.slope)
    copy(glm.penalty.size, glm.model.coef, glm.model.anchor)
    glm.method.begin()
    glm.budget.max_iter = min(2 * glm.method.n_iter + FIRST_BUDGET, glm.settings.max_iter)
    clear((<Hessian>glm.model.form).stride * glm.outputs, (<Hessian>glm.model.form).cache)
    glm.model.cache_age = 0
    return 0


cdef double find_imbalance(Glm glm) noexcept nogil:
    """Where no row has curvature, the predictor cannot balance the intercepts. Returns the gain."""
    cdef double gain = 0
    n = glm.predictor.rows.count
    clear(glm.outputs, glm.imbalance)
    if glm.moments.centred and not glm.predictor.family.is_exponential:
        for k in range(glm.outputs):
            total = total_of(n, glm.predictor.dual + k * n)
            glm.imbalance[k] = total / glm.model.columns.totals[k] if total != 0 else 0
            gain += glm.imbalance[k] * total / 2
    return gain


cdef double intercept_tolerance(Glm glm, double progress) noexcept nogil:
    """What the intercepts may leave to gain: little beside the step, and so little that the
    residuals' sum, times a column's mean, cannot upset that column's optimality.
    """
    cdef double largest_sum = INFINITY
    for c in range(glm.penalty.size):
        mean = fabs(glm.moments.mean[glm.working_set.features[c // glm.outputs]])
        if glm.penalty.l1[c] > 0:
            allowed = kkt_share(glm.settings.tol) / 5 * glm.penalty.l1[c]
            largest_sum = min(largest_sum, allowed / (mean + fabs(glm.model.columns.means[c])))
    tolerance = min(progress / 1e3, largest_sum * largest_sum / glm.model.columns.totals[0])
    return max(tolerance, 1e-22 * glm.predictor.value)


cdef int refresh_weights(Glm glm) except -1 nogil:
    glm.find_weights(glm.damping)
    glm.model.columns.set_weights(glm.weights, glm.outputs)
    glm.stale_work, glm.must_refresh = 0, False
    return glm.forget_curvature()


cdef int take_step(Glm glm) except -1 nogil:
    """Old weights may go unnoticed while each alpha needs one step, but they show in its gain.

    If it is 1 + r times what the model promised, about r^2 of it is left for the next step.
    """
    before = glm.predictor.value + glm.penalty.value(glm.model.anchor)
    search_line(glm)
    gain = before - glm.predictor.value - glm.penalty.value(glm.model.coef)
    if glm.method.progress > 1e-11 * before:  # clear of rounding
        surplus = gain / glm.method.progress - 1
        # Later steps measure the rate itself, and a large gain is no evidence for a small one.
        kept = 0.7 if glm.last_progress == 0 and gain < SMALL_GAIN * before else 1
        glm.rate = max(kept * glm.rate, min(3 * surplus * surplus, 0.9))
    return 0


cdef int search_line(Glm glm) except -1 nogil:
    """Move towards the model's solution, as far as lowers the objective enough."""
    cdef double length = 1
    q, size, loss = glm.outputs, glm.outputs + glm.penalty.size, glm.predictor.value
    find_step(glm)
    if glm.omits_coupling and glm.anderson.extrapolate(glm.origin, glm.metric, glm.point, NULL):
        glm.penalty.project_orthant(glm.anderson.last_point() + q, glm.point + q)
        if try_point(glm, loss, glm.method.progress / 2):
            return 0
        glm.anderson.retreat(glm.point, NULL)
    for _ in range(MAX_HALVINGS):
        if try_point(glm, loss, length * glm.method.progress / 100):
            break
        length /= 2
        for i in range(size):
            glm.point[i] = (glm.point[i] + glm.origin[i]) / 2
    else:
        copy(size, glm.origin, glm.point)
        try_point(glm, loss, 0)
    if glm.is_fresh and length == 1:
        glm.damping = max(glm.damping / 3, LEAST_DAMPING)
    elif glm.is_fresh:
        glm.damping = min(max(glm.damping, 1e-5) / length, 1.0)
    glm.must_refresh = length < 1
    return 0


cdef void find_step(Glm glm) noexcept nogil:
    """Set `origin` and `point`. The intercepts follow the weighted means of the columns."""
    q, size, means = glm.outputs, glm.penalty.size, glm.model.columns.means
    for k in range(q):
        glm.origin[k], glm.point[k] = glm.intercepts[k], glm.intercepts[k] + glm.imbalance[k]
        glm.metric[k] = sqrt(glm.model.columns.totals[k])
    copy(size, glm.model.anchor, glm.origin + q)
    copy(size, glm.model.coef, glm.point + q)
    copy(size, glm.model.columns.norms, glm.metric + q)
    for slot in range(glm.working_set.size):
        for k in range(q):
            c = slot * q + k
            glm.point[k] -= means[c] * (glm.model.coef[c] - glm.model.anchor[c])
    if glm.predictor.family.is_multiclass:
        glm.penalty.centre_outputs(glm.point + q)
        mean = 0.0
        for k in range(q):
            mean += glm.point[k] / q
        for k in range(q):
            glm.point[k] -= mean


cdef bint try_point(Glm glm, double loss, double decrease) except -1 nogil:
    return change_at_point(glm, loss) <= allowed_rise(glm, loss) - decrease


cdef inline double allowed_rise(Glm glm, double loss) noexcept nogil:
    """A change of the objective that may be only rounding."""
    return 1e-13 * max(loss, glm.magnitude * sqrt(loss) / 10)


cdef double change_at_point(Glm glm, double loss) except? -1 nogil:
    """Move to `point`, and compare the objective with the anchor's, which had this loss."""
    q = glm.outputs
    glm.working_set.batch.runner.poll()
    copy(q, glm.point, glm.intercepts)
    copy(glm.penalty.size, glm.point + q, glm.model.coef)
    glm.predictor.move_to(glm.intercepts, glm.model.coef)
    return glm.predictor.value - loss + glm.penalty.change(glm.model.anchor, glm.model.coef)


cdef int follow_certificate(Glm glm) except -1 nogil:
    """Take the certificate's Newton step, which is accurate where the model's is not.

    Its later rounds let rows escape, which may be the short cut or a mistake, so both are tried.
    """
    cdef double best_length = 0
    q, size, loss = glm.outputs, glm.outputs + glm.penalty.size, glm.predictor.value
    best = glm.steps
    copy(q, glm.intercepts, glm.origin)
    copy(glm.penalty.size, glm.model.coef, glm.origin + q)
    copy(glm.penalty.size, glm.model.coef, glm.model.anchor)
    least = allowed_rise(glm, loss)
    for choice in range(min(glm.n_steps, 2)):
        step = glm.steps + choice * size
        kink = first_kink(glm, step + q)
        for trial in range(12):
            length = kink if trial == 1 else 0.25 ** max(trial - 1, 0)
            step_along(glm, step, length)
            change = change_at_point(glm, loss)
            if change < least:
                least, best, best_length = change, step, length
                if trial > 0 or kink == 1:
                    break
    step_along(glm, best, best_length)
    change_at_point(glm, loss)
    return 0


cdef double first_kink(Glm glm, const double* step) noexcept nogil:
    """The share of `step` at which a coefficient first meets a kink or a bound."""
    cdef double length = 1
    for c in range(glm.penalty.size):
        w = glm.model.anchor[c]
        edge = glm.penalty.upper[c] if step[c] > 0 else glm.penalty.lower[c]
        if glm.penalty.is_separable and glm.penalty.l1[c] > 0 and w * step[c] < 0:
            edge = clip(0, glm.penalty.lower[c], glm.penalty.upper[c])
        if step[c] != 0 and edge != w:
            length = min(length, (edge - w) / step[c])
    return length


cdef void step_along(Glm glm, const double* step, double length) noexcept nogil:
    q = glm.outputs
    for i in range(q + glm.penalty.size):
        glm.point[i] = glm.origin[i] + length * step[i] if length else glm.origin[i]
    for c in range(glm.penalty.size):
        w = glm.point[q + c] if fabs(glm.point[q + c]) > NOISE * fabs(glm.origin[q + c]) else 0
        glm.point[q + c] = clip(w, glm.penalty.lower[c], glm.penalty.upper[c])
