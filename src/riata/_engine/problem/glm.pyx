"""Any smooth loss, by proximal Newton: a weighted least-squares subproblem, then a line search.

The subproblem's slope is always exact. Its weights may be those of an earlier point, for as long
as the extra steps cost less than a new Gram matrix.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t

from riata._engine.methods.anderson cimport Anderson
from riata._engine.problem.dual_point cimport DualPoint
from riata._engine.quadratic.hessian cimport Hessian, total_of
from riata._kernels.memory cimport clear, copy, extend, reserve
from riata._engine.problem.predictor cimport Predictor
from riata._engine.problem.problem cimport Attempt, Problem
from riata._engine.problem.projection cimport Projection
from riata._penalties.restricted cimport clip, is_free

cdef enum:
    MAX_HALVINGS = 60
    FIRST_BUDGET = 64  # of iterations for a subproblem, beyond as many as all before it took
    LOSS_COST = 80  # of one row, in multiply-adds

cdef double INNER_SHARE = 0.003  # of its progress, that a subproblem may leave undone
cdef double STALE_RATE = 0.3    # of convergence, at which the weights are too old
cdef double FAR = 0.01          # the gain, as a share of the loss, of a step that outdates them
cdef double LEAST_DAMPING = 1e-8  # the floor on a row's curvature, as a share of the typical one
cdef double DISTANT = 30        # a predictor this far from the intercept has half of that floor
cdef double NOISE = 16 * DBL_EPSILON
cdef double LARGEST_NORM = 1e153  # of a column under the loss's curvature, which gets squared


cdef class Glm(Problem):
    cdef Predictor predictor
    cdef Anderson anderson
    cdef double* weights     # of the subproblem
    cdef double* origin      # the intercepts and coefficients before a step, and after it
    cdef double* point
    cdef double* metric
    cdef double* imbalance   # the subproblem's step for the intercepts alone
    cdef DualPoint dual
    cdef double* steps       # those of the certificate: the sum of all, and then the first alone
    cdef Py_ssize_t n_steps
    cdef double damping, stale_work, rate, last_progress, intercept_norm
    cdef bint is_fresh, must_refresh

    def aim(self, Predictor predictor):
        self.predictor, self.anderson, self.dual = predictor, Anderson(), DualPoint(predictor)
        self.is_shift_invariant = predictor.loss.is_shift_invariant

    cdef void retarget(self, const double* target) noexcept nogil:
        self.predictor.rows.target = target

    cdef int start(self) except -1 nogil:
        self.predictor.fit_null(self.intercepts)
        self.null_objective = self.predictor.value
        reserve(self, &self.null_residual, self.predictor.length)
        reserve(self, &self.imbalance, self.outputs)
        reserve(self, &self.weights, self.predictor.length)
        copy(self.predictor.length, self.predictor.dual, self.null_residual)
        self.loss = self.null_objective
        self.damping = 1e-2 if self.predictor.loss.has_asymptote else 1
        self.rate, self.must_refresh = 0.3, True
        return 0

    cdef int grow(self) except -1 nogil:
        Problem.grow(self)
        size = self.outputs + self.terms.size
        reserve(self, &self.scores, size)
        reserve(self, &self.norms, size)
        reserve(self, &self.origin, size)
        reserve(self, &self.point, size)
        return reserve(self, &self.metric, size)

    cdef int begin(self) except -1 nogil:
        if self.predict_image(self.predictor.length, self.dual.theta, self.sub.step):
            self.predictor.move_from(self.dual.theta, NULL, self.sub.step)
        else:
            self.predictor.move_to(self.intercepts, self.sub.coef)
        objective = self.predictor.value + self.terms.value(self.sub.coef)
        if not objective <= (2 if self.is_at_start() else 10) * self.null_objective:
            self.rest()  # the start is worse than none
            self.predictor.fit_null(self.intercepts)
            self.predictor.move_to(self.intercepts, self.sub.coef)
        self.last_progress = 0
        self.predictor.balance(self.intercepts, 1e-6 * self.null_objective)
        self.anderson.restart(self.outputs + self.terms.size, 0)
        self.sub.goal_share = INNER_SHARE
        return linearise(self, False)

    cdef int measure(self) except -1 nogil:
        self.sub.progress += find_imbalance(self)
        progress, self.n_steps = self.sub.progress, 0
        if progress > 0:
            take_step(self)
        self.predictor.balance(self.intercepts, intercept_tolerance(self, progress))
        if self.last_progress > 0:
            rate = min(progress / self.last_progress, 0.99)
            self.rate = max(rate, 0.7 * self.rate)
            self.must_refresh |= rate > STALE_RATE and self.outputs == 1
        self.must_refresh |= progress > FAR * self.loss
        self.last_progress, self.loss = progress, self.predictor.value
        least = 1.0 if self.outputs == 1 else 30.0  # extrapolated steps make the rate erratic
        self.remaining = progress * max(10 * self.rate / (1 - self.rate), least)
        if not self.sub.is_exact:
            self.remaining += self.sub.remaining
        find_scores(self, self.predictor.dual, self.scores)
        find_rounding(self)
        return 0

    cdef int proceed(self) except -1 nogil:
        step_cost = self.sub.columns.sweep_cost(self.terms.size) + LOSS_COST * self.predictor.length
        self.stale_work += step_cost / self.outputs  # coupled outputs take many steps anyway
        if self.is_slow and self.n_steps:
            follow_certificate(self)
            self.must_refresh, self.last_progress = True, 0
            self.predictor.balance(self.intercepts, 1e-22 * self.predictor.value)
            self.anderson.restart(self.outputs + self.terms.size, 0)
        return linearise(self, True)

    cdef int reset_dual(self) except -1 nogil:
        self.dual.reset()
        return Problem.reset_dual(self)

    cdef bint is_balanced(self) noexcept nogil:
        cdef bint is_balanced = True
        if self.moments.centred:
            n, largest = self.predictor.rows.count, NOISE * self.magnitude * self.intercept_norm
            for k in range(self.outputs):
                is_balanced &= fabs(total_of(n, self.dual.theta + k * n)) <= largest
        return is_balanced

    cdef int list_intercepts(self) except -1 nogil:
        self.n_steps = 0
        if self.moments.centred:
            for k in range(self.outputs):
                self.projection.add(k - self.outputs, 0)
        return self.dual.start_projection(self.weights)

    cdef bint measure_projection(self) except -1 nogil:
        find_scores(self, self.dual.theta, self.dual_scores)
        self.dual.measure(self.projection)
        for i in range(self.projection.size):
            c = self.projection.coordinates[i]
            if c >= 0 and self.working_set.columns is None:  # an operator hides its entries
                self.projection.residual[i] = self.dual_scores[c] - self.projection.targets[i]
                self.projection.norms[i] = self.norms[c]
                self.projection.tolerances[i] = NOISE * sqrt(2 * self.objective) * self.norms[c]
        if self.is_shift_invariant:
            hold_references(self, self.projection)
        return True

    cdef int curvature(
        self, Py_ssize_t count, const int32_t* coordinates, const double* vector, double* out,
    ) except -1 nogil:
        return self.dual.times(count, coordinates, vector, out)

    cdef int correct_dual(self) except -1 nogil:
        size = self.outputs + self.terms.size
        self.dual.correct(self.projection)
        self.is_escaping = self.terms.has_free and self.dual.n_escaping > 0
        self.remaining += self.projection.energy
        if self.n_steps == 0:
            extend(self, &self.steps, 0, 2 * size)
        for i in range(self.projection.size):
            self.steps[self.outputs + self.projection.coordinates[i]] += self.projection.solution[i]
        if self.n_steps == 0:
            copy(size, self.steps, self.steps + size)
        self.n_steps += 1
        return 0

    cdef double loss_gap(self, double shrink) noexcept nogil:
        return self.predictor.loss.gap(self.predictor.rows, self.dual.theta, shrink)

    cdef double objective_error(self) noexcept nogil:
        moved = self.intercept_error() * self.intercept_norm
        return NOISE * self.magnitude * sqrt(2 * self.objective) + moved * moved

    cdef int save(self, Attempt* attempt) except -1 nogil:
        reserve(self, &attempt.residual, self.predictor.length)
        copy(self.predictor.length, self.dual.theta, attempt.residual)
        return self.save_image(self.predictor.length, self.predictor.rows.eta)


cdef int linearise(Glm glm, bint has_scores) except -1 nogil:
    """Make the subproblem the quadratic model at the current point."""
    glm.is_fresh = glm.must_refresh or glm.stale_work >= glm.sub.invested
    if glm.is_fresh:
        refresh_weights(glm)
    if glm.sub.columns.size < glm.working_set.size or glm.is_fresh:
        glm.sub.columns.measure(glm.predictor.dual, glm.sub.slope)
        glm.check_centring(glm.predictor.rows.weights)
    if not glm.is_fresh:
        if not has_scores:
            find_scores(glm, glm.predictor.dual, glm.scores)
        copy(glm.terms.size, glm.scores, glm.sub.slope)
    copy(glm.terms.size, glm.sub.coef, glm.sub.anchor)
    glm.sub.begin()
    glm.sub.max_iter = min(2 * glm.sub.n_iter + FIRST_BUDGET, glm.max_iter)
    clear((<Hessian>glm.sub.form).stride * glm.outputs, (<Hessian>glm.sub.form).image)
    glm.sub.image_age = 0
    return 0


cdef double find_imbalance(Glm glm) noexcept nogil:
    """Where no row has curvature, the predictor cannot balance the intercepts. Returns the gain."""
    cdef double gain = 0
    n = glm.predictor.rows.count
    clear(glm.outputs, glm.imbalance)
    if glm.moments.centred and not glm.predictor.loss.has_asymptote:
        for k in range(glm.outputs):
            total = total_of(n, glm.predictor.dual + k * n)
            glm.imbalance[k] = total / glm.sub.columns.totals[k] if total != 0 else 0
            gain += glm.imbalance[k] * total / 2
    return gain


cdef double intercept_tolerance(Glm glm, double progress) noexcept nogil:
    """What the intercepts may leave to gain: little beside the step, and so little that the
    residuals' sum, times a column's mean, cannot upset that column's optimality.
    """
    cdef double largest_sum = INFINITY
    for c in range(glm.terms.size):
        mean = fabs(glm.moments.mean[glm.working_set.features[c // glm.outputs]])
        if glm.terms.l1[c] > 0:
            allowed = 20 * glm.tol * glm.terms.l1[c]
            largest_sum = min(largest_sum, allowed / (mean + fabs(glm.sub.columns.means[c])))
    tolerance = min(progress / 1e3, largest_sum * largest_sum / glm.sub.columns.totals[0])
    return max(tolerance, 1e-22 * glm.predictor.value)


cdef int refresh_weights(Glm glm) except -1 nogil:
    rows = glm.predictor.rows
    floor = glm.damping / 10 * glm.predictor.typical_curvature()
    glm.predictor.loss.diagonal(rows, glm.damping, glm.weights)
    for k in range(rows.outputs):
        weights, eta = glm.weights + k * rows.count, rows.eta + k * rows.count
        for i in range(rows.count):
            # Under an even floor, one row with a huge entry would pin that column's coefficient.
            distance = (eta[i] - glm.intercepts[k]) * (1 / DISTANT)
            weights[i] = max(weights[i], floor * rows.weights[i] / (1 + distance * distance))
    glm.sub.columns.set_weights(glm.weights, rows.outputs)
    glm.stale_work, glm.must_refresh = 0, False
    return glm.sub.forget_curvature()


cdef int find_scores(Glm glm, const double* theta, double* scores) except -1 nogil:
    glm.predictor.scan(theta, NULL, scores)
    for slot in range(glm.working_set.size):
        if glm.moments.reach[glm.working_set.features[slot]] == 0:  # a constant column
            clear(glm.outputs, scores + slot * glm.outputs)
    return 0


cdef int find_rounding(Glm glm) except -1 nogil:
    """A residual's error is epsilon times itself, plus its curvature times eta's error."""
    cdef double curvature = 0, total = 0
    rows, root = glm.predictor.rows, sqrt(glm.predictor.typical_curvature())
    for at in range(glm.predictor.length):
        weight = rows.curvature[at] if glm.outputs == 1 else glm.weights[at]
        curvature += weight
        total += weight * rows.eta[at] * rows.eta[at]
    total += curvature * glm.predictor.loss.has_asymptote
    for c in range(glm.terms.size):  # terms that cancel in eta leave their errors in it
        term = glm.sub.coef[c] * glm.sub.columns.norms[c] / 16
        total += term * term
    glm.magnitude = sqrt(2 * glm.loss) + sqrt(total)
    glm.intercept_norm = max(root, sqrt(curvature))
    for c in range(glm.terms.size):
        j = glm.working_set.features[c // glm.outputs]
        reach = root * glm.moments.reach[j]
        if reach > LARGEST_NORM or 0 < reach < 1 / LARGEST_NORM:
            refuse_curvature(j)  # the column would pass for a constant one
        glm.norms[c] = max(glm.sub.columns.norms[c], reach) if reach > 0 else 0
    return 0


cdef int refuse_curvature(Py_ssize_t j) except -1 with gil:
    raise ValueError(
        f"float64 cannot hold the loss's curvature in column {j} of X: bring X and y nearer to 1"
    )


cdef int take_step(Glm glm) except -1 nogil:
    """Old weights may go unnoticed while each alpha needs one step, but they show in its gain.

    If it is 1 + r times what the model promised, about r^2 of it is left for the next step.
    """
    before = glm.predictor.value + glm.terms.value(glm.sub.anchor)
    search_line(glm)
    gain = before - glm.predictor.value - glm.terms.value(glm.sub.coef)
    if glm.sub.progress > 1e-11 * before:  # clear of rounding
        surplus = gain / glm.sub.progress - 1
        glm.rate = max(glm.rate, min(3 * surplus * surplus, 0.9))
    return 0


cdef int search_line(Glm glm) except -1 nogil:
    """Move towards the subproblem's solution, as far as lowers the objective enough."""
    cdef double length = 1
    q, size, loss = glm.outputs, glm.outputs + glm.terms.size, glm.predictor.value
    find_step(glm)
    if q > 1 and glm.anderson.extrapolate(glm.origin, glm.metric, glm.point, NULL):
        glm.terms.confine(glm.anderson.last_point() + q, glm.point + q)
        if try_point(glm, loss, glm.sub.progress / 2):
            return 0
        glm.anderson.retreat(glm.point, NULL)
    for _ in range(MAX_HALVINGS):
        if try_point(glm, loss, length * glm.sub.progress / 100):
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
    q, size, means = glm.outputs, glm.terms.size, glm.sub.columns.means
    for k in range(q):
        glm.origin[k], glm.point[k] = glm.intercepts[k], glm.intercepts[k] + glm.imbalance[k]
        glm.metric[k] = sqrt(glm.sub.columns.totals[k])
    copy(size, glm.sub.anchor, glm.origin + q)
    copy(size, glm.sub.coef, glm.point + q)
    copy(size, glm.sub.columns.norms, glm.metric + q)
    for slot in range(glm.working_set.size):
        for k in range(q):
            c = slot * q + k
            glm.point[k] -= means[c] * (glm.sub.coef[c] - glm.sub.anchor[c])
    if glm.predictor.loss.is_shift_invariant:
        glm.terms.level(glm.point + q)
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
    copy(glm.terms.size, glm.point + q, glm.sub.coef)
    glm.predictor.move_to(glm.intercepts, glm.sub.coef)
    return glm.predictor.value - loss + glm.terms.change(glm.sub.anchor, glm.sub.coef)


cdef void hold_references(Glm glm, Projection projection) noexcept nogil:
    """The scores of a feature's outputs sum to zero, so one of a free feature's need not move."""
    q, coordinates = glm.outputs, projection.coordinates
    for first in range(projection.size - q + 1):
        c = coordinates[first]
        if c % q != 0 or coordinates[first + q - 1] != c + q - 1:
            continue
        if c < 0 or is_free(glm.terms, c):
            held, total = first, 0.0
            for i in range(first, first + q):
                held = i if projection.norms[i] > projection.norms[held] else held
                total += projection.tolerances[i]
            projection.norms[held], projection.tolerances[held] = 0, 2 * total


cdef int follow_certificate(Glm glm) except -1 nogil:
    """Take the certificate's Newton step, which is accurate where the subproblem's is not.

    Its later rounds let rows escape, which may be the short cut or a mistake, so both are tried.
    """
    cdef double best_length = 0
    q, size, loss = glm.outputs, glm.outputs + glm.terms.size, glm.predictor.value
    best = glm.steps
    copy(q, glm.intercepts, glm.origin)
    copy(glm.terms.size, glm.sub.coef, glm.origin + q)
    copy(glm.terms.size, glm.sub.coef, glm.sub.anchor)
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
    for c in range(glm.terms.size):
        w = glm.sub.anchor[c]
        edge = glm.terms.upper[c] if step[c] > 0 else glm.terms.lower[c]
        if glm.terms.separable and glm.terms.l1[c] > 0 and w * step[c] < 0:
            edge = clip(0, glm.terms.lower[c], glm.terms.upper[c])
        if step[c] != 0 and edge != w:
            length = min(length, (edge - w) / step[c])
    return length


cdef void step_along(Glm glm, const double* step, double length) noexcept nogil:
    q = glm.outputs
    for i in range(q + glm.terms.size):
        glm.point[i] = glm.origin[i] + length * step[i] if length else glm.origin[i]
    for c in range(glm.terms.size):
        w = glm.point[q + c] if fabs(glm.point[q + c]) > NOISE * fabs(glm.origin[q + c]) else 0
        glm.point[q + c] = clip(w, glm.terms.lower[c], glm.terms.upper[c])
