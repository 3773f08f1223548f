"""Any smooth loss, by proximal Newton: a weighted least-squares subproblem, then a line search.

The subproblem's slope is always exact. Its weights may be those of an earlier point, for as long
as the extra steps cost less than a new Gram matrix.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t

from riata._core.anderson cimport Anderson
from riata._core.hessian cimport Hessian
from riata._core.memory cimport clear, copy, extend, reserve
from riata._core.predictor cimport Predictor
from riata._core.problem cimport Attempt, Problem
from riata._core.simd cimport axpy

cdef enum:
    MAX_HALVINGS = 60
    FIRST_BUDGET = 64  # of iterations for a subproblem, beyond as many as all before it took
    LOSS_COST = 80  # of one row, in multiply-adds

cdef double INNER_SHARE = 0.003  # of its progress, that a subproblem may leave undone
cdef double STALE_RATE = 0.3    # of convergence, at which the weights are too old
cdef double FAR = 0.01          # the gain, as a share of the loss, of a step that outdates them
cdef double LEAST_DAMPING = 1e-8  # the floor on a row's curvature, as a share of the typical one
cdef double LARGEST_NORM = 1e153  # of a column under the loss's curvature, which gets squared


cdef class Glm(Problem):
    cdef Predictor predictor
    cdef Anderson anderson
    cdef double* weights     # of the subproblem
    cdef double* origin      # the intercepts and coefficients before a step, and after it
    cdef double* point
    cdef double* metric
    cdef double* dual        # the predictor's, with free coordinates projected out too
    cdef double* sums        # of `dual`: the scores of the intercepts
    cdef double* spread      # the intercepts and coefficients of a vector on some coordinates
    cdef double* curved      # H X `spread`
    cdef double* curved_scores
    cdef double damping, stale_work, rate, last_progress, intercept_norm
    cdef bint is_fresh, must_refresh

    def aim(self, Predictor predictor):
        self.predictor, self.anderson = predictor, Anderson()

    cdef int start(self) except -1 nogil:
        self.predictor.fit_null(self.intercepts)
        self.null_objective = self.predictor.value
        reserve(self, &self.null_residual, self.predictor.length)
        reserve(self, &self.weights, self.predictor.length)
        reserve(self, &self.dual, self.predictor.length)
        reserve(self, &self.sums, self.outputs)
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
        if self.predict_image(self.predictor.length, self.dual, self.sub.step):
            self.predictor.move_from(self.dual, NULL, self.sub.step)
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
        progress = self.sub.progress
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
        find_scores(self, self.scores)
        find_rounding(self)
        return 0

    cdef int proceed(self) except -1 nogil:
        step_cost = self.sub.columns.sweep_cost(self.terms.size) + LOSS_COST * self.predictor.length
        self.stale_work += step_cost / self.outputs  # coupled outputs take many steps anyway
        return linearise(self, True)

    cdef int reset_dual(self) except -1 nogil:
        copy(self.predictor.length, self.predictor.dual, self.dual)
        self.predictor.scan(self.dual, self.sums, NULL)
        self.drift = 0
        return Problem.reset_dual(self)

    cdef bint add_intercepts(self, double noise) except -1 nogil:
        cdef bint needed = False
        for k in range(self.outputs if self.moments.centred else 0):
            self.projection.add(k - self.outputs, self.sums[k], self.intercept_norm)
            needed |= fabs(self.sums[k]) > noise * self.intercept_norm
        return needed

    cdef int curvature(
        self, Py_ssize_t count, const int32_t* coordinates, const double* vector, double* out,
    ) except -1 nogil:
        curve(self, count, coordinates, vector)
        for i in range(count):
            out[i] = self.curved_scores[self.outputs + coordinates[i]]
        return 0

    cdef int correct_dual(self) except -1 nogil:
        coordinates, solution = self.projection.coordinates, self.projection.solution
        drift = curve(self, self.projection.size, coordinates, solution)
        self.drift = max(self.drift, drift * self.predictor.loss.has_asymptote)
        axpy(self.predictor.length, -1, self.curved, self.dual)
        axpy(self.outputs, -1, self.curved_scores, self.sums)
        for c in range(self.terms.size):
            self.dual_scores[c] -= self.curved_scores[self.outputs + c] if self.norms[c] > 0 else 0
        return 0

    cdef double loss_gap(self, double shrink) noexcept nogil:
        for k in range(self.outputs if self.moments.centred else 0):
            if fabs(self.sums[k]) > 64 * DBL_EPSILON * self.magnitude * self.intercept_norm:
                return INFINITY
        return self.predictor.loss.gap(self.predictor.rows, self.dual, shrink)

    cdef double rounding_scale(self) noexcept nogil:
        return self.magnitude * sqrt(2 * self.objective)

    cdef int save(self, Attempt* attempt) except -1 nogil:
        reserve(self, &attempt.residual, self.predictor.length)
        copy(self.predictor.length, self.dual, attempt.residual)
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
            find_scores(glm, glm.scores)
        copy(glm.terms.size, glm.scores, glm.sub.slope)
    copy(glm.terms.size, glm.sub.coef, glm.sub.anchor)
    glm.sub.begin()
    glm.sub.max_iter = min(2 * glm.sub.n_iter + FIRST_BUDGET, glm.max_iter)
    clear((<Hessian>glm.sub.form).stride * glm.outputs, (<Hessian>glm.sub.form).image)
    glm.sub.image_age = 0
    return 0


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
        weights = glm.weights + k * rows.count
        for i in range(rows.count):
            weights[i] = max(weights[i], floor * rows.weights[i])
    glm.sub.columns.set_weights(glm.weights, rows.outputs)
    glm.stale_work, glm.must_refresh = 0, False
    return glm.sub.forget_curvature()


cdef int find_scores(Glm glm, double* scores) except -1 nogil:
    glm.predictor.scan(glm.predictor.dual, NULL, scores)
    for c in range(glm.terms.size):
        scores[c] = scores[c] if glm.sub.columns.diagonal[c] > 0 else 0
    return 0


cdef int find_rounding(Glm glm) except -1 nogil:
    """A residual's error is epsilon times itself, plus its curvature times eta's error."""
    cdef double curvature = 0, total = 0
    rows, root = glm.predictor.rows, sqrt(glm.predictor.typical_curvature())
    for at in range(glm.predictor.length):
        curvature += rows.curvature[at]
        total += rows.curvature[at] * rows.eta[at] * rows.eta[at]
    total += curvature * glm.predictor.loss.has_asymptote
    glm.magnitude = sqrt(2 * glm.loss) + sqrt(total)
    glm.intercept_norm = max(root, sqrt(curvature))
    for c in range(glm.terms.size):
        j = glm.working_set.features[c // glm.outputs]
        reach = root * glm.moments.reach[j]
        if reach > LARGEST_NORM or 0 < reach < 1 / LARGEST_NORM:
            refuse_curvature(j)  # the column would pass for a constant one
        norm = max(glm.sub.columns.norms[c], reach)
        glm.norms[c] = norm if glm.sub.columns.diagonal[c] > 0 else 0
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
        glm.origin[k] = glm.point[k] = glm.intercepts[k]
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
    q = glm.outputs
    glm.working_set.batch.runner.poll()
    copy(q, glm.point, glm.intercepts)
    copy(glm.terms.size, glm.point + q, glm.sub.coef)
    glm.predictor.move_to(glm.intercepts, glm.sub.coef)
    change = glm.predictor.value - loss + glm.terms.change(glm.sub.anchor, glm.sub.coef)
    return change <= 1e-13 * max(loss, glm.magnitude * sqrt(loss) / 10) - decrease


cdef double curve(
    Glm glm, Py_ssize_t count, const int32_t* coordinates, const double* vector,
) except -1 nogil:
    """Find H X d and X' H X d, where negative coordinates are intercepts. Returns max |X d|."""
    cdef double largest = 0
    q, rows = glm.outputs, glm.predictor.rows
    extend(glm, &glm.spread, 0, q + glm.terms.size)
    reserve(glm, &glm.curved_scores, q + glm.terms.size)
    reserve(glm, &glm.curved, glm.predictor.length)
    for i in range(count):
        glm.spread[q + coordinates[i]] = vector[i]
    glm.predictor.multiply(glm.spread, glm.spread + q, glm.curved)
    for k in range(q):
        for i in range(rows.count):
            level = glm.curved[i] if glm.predictor.loss.is_shift_invariant else 0
            move = glm.curved[k * rows.count + i] - level
            largest = max(largest, fabs(move)) if rows.weights[i] > 0 else largest
    glm.predictor.loss.curve(rows, glm.curved)
    glm.predictor.scan(glm.curved, glm.curved_scores, glm.curved_scores + q)
    return largest
