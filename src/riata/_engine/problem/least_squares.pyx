"""The squared loss, whose quadratic model is the loss itself. The intercept is implicit."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t

from riata._design.centring cimport centre
from riata._design.design cimport Batch
from riata._engine.problem.history cimport Attempt
from riata._engine.problem.projection cimport Projection, random_number
from riata._engine.quadratic.hessian cimport Hessian
from riata._engine.quadratic.quadratic cimport has_entries, uses_columns
from riata._kernels.memory cimport address, copy, extend, reserve
from riata._kernels.simd cimport axpy, dot

cdef double LONGEST = 300  # the length of the coefficients, in norms of y, that counts as usual
cdef double NOISE = 16 * DBL_EPSILON
cdef double LARGEST_AMPLIFICATION = 1e5  # which a Gram matrix's Cholesky factor can still follow


cdef class SquaredLoss(Problem):
    """The anchor is zero, so the slope is X' S y and the loss is the null one plus the model."""

    def __cinit__(self):
        self.is_quadratic = True

    cdef int begin(self) except -1 nogil:
        self.has_fallback = self.penalty.is_convex and not self.is_given
        if self.model.columns is None:
            self.norms = self.model.given.norms
        else:
            self.norms = self.model.columns.norms
        farthest = LONGEST * sqrt(2 * self.null_objective)
        if self.is_at_start() and not length(self, self.model.coef) <= farthest:
            self.rest()  # the rounding errors of so distant a start would stay in the cache
        return self.method.begin()

    cdef int measure(self) except -1 nogil:
        self.loss = max(self.null_objective + self.model.value(), 0.0)
        self.scores, self.norms = self.model.scores, (<Hessian>self.model.form).norms
        self.remaining = self.method.remaining
        self.extent = 0
        allow_for(self, self.model.coef)
        return 0

    cdef int reset_dual(self) except -1 nogil:
        self.correction_slope = self.correction_energy = self.amplification = 0
        extend(self, &self.correction, 0, self.penalty.size)
        return Problem.reset_dual(self)

    cdef bint measure_projection(self) except -1 nogil:
        self.amplification = 0 if self.is_given else find_amplification(self, self.projection)
        self.is_blurred = self.amplification > LARGEST_AMPLIFICATION
        for i in range(self.projection.size):
            c = self.projection.coordinates[i]
            self.projection.residual[i] = self.dual_scores[c] - self.projection.targets[i]
            self.projection.norms[i] = self.norms[c]
            self.projection.tolerances[i] = NOISE * self.magnitude * self.norms[c]
        return not self.is_blurred

    cdef int curvature(
        self, Py_ssize_t count, const int32_t* coordinates, const double* vector, double* out,
    ) except -1 nogil:
        return (<Hessian>self.model.form).times(count, coordinates, vector, count, coordinates, out)

    cdef int correct_dual(self) except -1 nogil:
        size, count = self.penalty.size, self.projection.size
        coordinates, solution = self.projection.coordinates, self.projection.solution
        reserve(self, &self.curved, size)
        (<Hessian>self.model.form).times(count, coordinates, solution, size, NULL, self.curved)
        for i in range(count):
            self.correction[coordinates[i]] += solution[i]
        diagonal = (<Hessian>self.model.form).diagonal
        for c in range(size):
            self.dual_scores[c] -= self.curved[c] if diagonal[c] > 0 else 0
        self.correction_slope = dot(size, self.correction, self.scores)
        left = dot(size, self.correction, self.dual_scores)
        self.correction_energy = self.correction_slope - left
        allow_for(self, self.correction)
        return 0

    cdef double loss_gap(self, double scaling) noexcept nogil:
        # |r - scaling theta|^2 / 2, where theta = r - X d.
        return (
            (1 - scaling) * ((1 - scaling) * self.loss + scaling * self.correction_slope)
            + scaling * scaling * self.correction_energy / 2
        )

    cdef double score_error(self) noexcept nogil:
        return NOISE * self.extent * (1 + self.amplification)

    cdef double objective_error(self) noexcept nogil:
        hidden = self.score_error() + self.intercept_error()
        return NOISE * self.extent * self.extent + hidden * hidden


cdef double find_amplification(SquaredLoss problem, Projection projection) except -1 nogil:
    """sqrt(z' H^-1 z), for scores z that are each off by about one norm, at random.

    Scores that are only known to within rounding need a further correction of that relative size.
    It is infinite for dependent columns: a Gram matrix cannot tell them from nearly dependent ones.
    """
    cdef size_t checksum = projection.size
    for c in projection.coordinates[:projection.size]:
        checksum = 1000003 * checksum + problem.working_set.features[c // problem.outputs] + c
    if checksum == problem.probed:
        return problem.probed_amplification
    for i in range(projection.size):
        c = projection.coordinates[i]
        projection.norms[i], projection.tolerances[i] = problem.norms[c], 1e-5 * problem.norms[c]
        projection.residual[i] = problem.norms[c] * random_number(i)
    projection.solve(curvature, <void*>problem, problem.model.batch.runner)
    problem.probed = checksum
    problem.probed_amplification = sqrt(projection.energy) if projection.is_solved() else INFINITY
    return problem.probed_amplification


cdef int curvature(
    void* problem, Py_ssize_t count, const int32_t* coordinates, const double* vector, double* out,
) except -1 nogil:
    return (<Problem>problem).curvature(count, coordinates, vector, out)


cdef void allow_for(SquaredLoss problem, const double* coef) noexcept nogil:
    """Large coefficients that cancel make large rounding errors, all of which the gap counts."""
    root = sqrt(2 * max(problem.null_objective, problem.loss))
    problem.extent = max(problem.extent, root + length(problem, coef))
    problem.magnitude = min(problem.extent, LONGEST * root)


cdef double length(SquaredLoss problem, const double* coef) noexcept nogil:
    cdef double total = 0
    for c in range(problem.penalty.size):
        total += (coef[c] * problem.norms[c]) * (coef[c] * problem.norms[c])
    return sqrt(total)


cdef double dot_of_output(
    SquaredLoss problem, Py_ssize_t k, const double* by_slot, Py_ssize_t step,
) noexcept nogil:
    """The product of one output's coefficients with a vector."""
    cdef double total = 0
    if problem.outputs == 1:
        return dot(problem.working_set.size, by_slot, problem.model.coef)
    for slot in range(problem.working_set.size):
        total += by_slot[slot * step] * problem.model.coef[slot * problem.outputs + k]
    return total


cdef class LeastSquares(SquaredLoss):
    """From the rows of X. `target` is outputs x rows, and the weights sum to 1."""

    def __init__(self, target, weights):
        self.owner = target, weights
        self.target, self.weights = <double*>address(target), <double*>address(weights)

    cdef int retarget(self, const double* target) except -1 nogil:
        self.target = target
        return 0

    cdef int start(self) except -1 nogil:
        n, q = self.moments.design.n_rows, self.outputs
        reserve(self, &self.centred_target, q * n)
        reserve(self, &self.null_residual, q * n)
        reserve(self, &self.target_means, q)
        for k in range(q):
            y = self.centred_target + k * n
            copy(n, self.target + k * n, y)
            self.target_means[k] = centre(n, self.weights, y) if self.moments.centred else 0
            for i in range(n):
                self.null_residual[k * n + i] = self.weights[i] * y[i]
        self.null_objective = dot(q * n, self.null_residual, self.centred_target) / 2
        self.model.columns.set_weights(self.weights, 1)
        return self.forget_curvature()

    cdef int grow(self) except -1 nogil:
        Problem.grow(self)
        self.model.columns.measure(self.null_residual, self.model.slope)
        return self.check_centring(self.weights)

    cdef int begin(self) except -1 nogil:
        SquaredLoss.begin(self)
        q, rest = self.outputs, self.model.step
        if not has_copied_cache(self):
            return 0
        size, cache = q * self.model.columns.stride, self.model.columns.cache
        if self.history.predict_cache(size, cache, self.model.coef, rest):
            for c in range(self.penalty.size):
                if rest[c] != 0:
                    self.model.columns.add(c // q, c % q, rest[c])
            self.model.has_cache, self.model.cache_age = True, 0
        return 0

    cdef int save(self, Attempt* attempt) except -1 nogil:
        q, coef = self.outputs, self.model.coef
        if has_copied_cache(self) and not self.working_set.is_frugal:
            self.history.save_cache(q * self.model.columns.stride, self.model.columns.cache)
        for k in range(q):
            explained = dot_of_output(self, k, self.model.columns.means, q)
            self.intercepts[k] = self.target_means[k] - explained
        reserve(self.history, &attempt.dual_point, attempt.size)
        copy(attempt.size, coef, attempt.dual_point)
        if self.correction_slope != 0:
            axpy(attempt.size, 1, self.correction, attempt.dual_point)
        return 0

    cdef int queue_residual(self, Attempt* attempt, Batch batch) except -1 nogil:
        n, q = self.moments.design.n_rows, self.outputs
        reserve(self.history, &attempt.residual, q * n)
        for k in range(q):
            batch.add(attempt.dual_point + k, q, attempt.residual + k * n, 1)
        return 0

    cdef void finish_residual(self, Attempt* attempt) noexcept nogil:
        n = self.moments.design.n_rows
        for k in range(self.outputs):
            fitted, y = attempt.residual + k * n, self.centred_target + k * n
            mean = dot(n, self.weights, fitted) if self.moments.centred else 0
            for i in range(n):
                fitted[i] = self.weights[i] * (y[i] - (fitted[i] - mean))


cdef inline bint has_copied_cache(LeastSquares problem) noexcept nogil:
    """Whether the columns are in use, and are copies: an operator cannot add just one of them."""
    return uses_columns(problem.model) and has_entries(problem.model)


cdef class NormalEquations(SquaredLoss):
    """From a whole Gram matrix, which the model holds."""

    def __init__(self, means, scores=None, double square=0, target_means=None):
        self.owner = scores, target_means, means
        self.given_scores, self.given_square = <double*>address(scores), square
        self.target_means, self.means = <double*>address(target_means), <double*>address(means)

    cdef int start(self) except -1 nogil:
        self.null_objective = self.given_square / 2
        return self.forget_curvature()

    cdef int grow(self) except -1 nogil:
        Problem.grow(self)
        reserve(self, &self.slot_means, self.working_set.size)
        for slot in range(self.working_set.size):
            j, q = self.working_set.features[slot], self.outputs
            self.slot_means[slot] = self.means[j]
            for k in range(q):
                self.model.slope[slot * q + k] = self.given_scores[j * q + k]
        return 0

    cdef double intercept_error(self) noexcept nogil:
        cdef double total = 0
        for slot in range(self.working_set.size):
            for k in range(self.outputs):
                total += fabs(self.slot_means[slot] * self.model.coef[slot * self.outputs + k])
        return DBL_EPSILON * total

    cdef int save(self, Attempt* attempt) except -1 nogil:
        for k in range(self.outputs):
            self.intercepts[k] = self.target_means[k] - dot_of_output(self, k, self.slot_means, 1)
        return 0
