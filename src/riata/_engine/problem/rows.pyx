"""Any smooth loss, held row by row: its dual point, and how far rounding can mislead it."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t

from riata._engine.problem.projection cimport Projection
from riata._kernels.memory cimport clear, copy, reserve
from riata._kernels.summation cimport total_of
from riata._penalties.penalty cimport is_free

cdef double NOISE = 16 * DBL_EPSILON
cdef double DISTANT = 30  # a predictor this far from the intercept has half the floor on curvature
cdef double LARGEST_NORM = 1e153  # of a column under the loss's curvature, which gets squared


cdef class RowProblem(Problem):
    """Subclasses say how the point moves, and leave `predictor` evaluated at it."""

    def __init__(self, Predictor predictor):
        self.predictor, self.dual = predictor, DualPoint(predictor)
        self.is_shift_invariant = predictor.family.is_multiclass

    cdef int retarget(self, const double* target) except -1 nogil:
        self.predictor.rows.target = target
        return 0

    cdef int start(self) except -1 nogil:
        self.predictor.fit_null(self.intercepts)
        self.loss = self.null_objective = self.predictor.value
        reserve(self, &self.null_residual, self.predictor.length)
        reserve(self, &self.weights, self.predictor.length)
        copy(self.predictor.length, self.predictor.dual, self.null_residual)
        return 0

    cdef int grow(self) except -1 nogil:
        Problem.grow(self)
        reserve(self, &self.scores, self.penalty.size)
        return reserve(self, &self.norms, self.penalty.size)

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
        if self.moments.centred:
            for k in range(self.outputs):
                self.projection.add(k - self.outputs, 0)
        return self.dual.start_projection(self.weights)

    cdef bint measure_projection(self) except -1 nogil:
        self.find_scores(self.dual.theta, self.dual_scores)
        self.dual.measure(self.projection)
        if self.working_set.columns is None:
            self.dual.measure_in_place(self.projection, self.dual_scores)
        if self.is_shift_invariant:
            hold_references(self, self.projection)
        return True

    cdef int curvature(
        self, Py_ssize_t count, const int32_t* coordinates, const double* vector, double* out,
    ) except -1 nogil:
        return self.dual.times(count, coordinates, vector, out)

    cdef int correct_dual(self) except -1 nogil:
        self.dual.correct(self.projection)
        self.is_escaping = self.penalty.has_free and self.dual.n_escaping > 0
        self.remaining += self.projection.energy
        return 0

    cdef double loss_gap(self, double scaling) noexcept nogil:
        return self.predictor.family.gap(self.predictor.rows, self.dual.theta, scaling)

    cdef double objective_error(self) noexcept nogil:
        moved = self.intercept_error() * self.intercept_norm
        return NOISE * self.magnitude * sqrt(2 * self.certificate.objective) + moved * moved

    cdef int find_weights(self, double damping) except -1 nogil:
        """The floor on a row's curvature is a tenth of `damping` times the typical one."""
        rows = self.predictor.rows
        floor = damping / 10 * self.predictor.typical_curvature()
        self.predictor.family.diagonal(rows, damping, self.weights)
        for k in range(rows.outputs):
            weights, eta = self.weights + k * rows.count, rows.eta + k * rows.count
            for i in range(rows.count):
                # Under an even floor, one row with a huge entry would pin its column's coefficient.
                distance = (eta[i] - self.intercepts[k]) * (1 / DISTANT)
                weights[i] = max(weights[i], floor * rows.weights[i] / (1 + distance * distance))
        return 0

    cdef int find_scores(self, const double* theta, double* scores) except -1 nogil:
        self.predictor.scan(theta, NULL, scores)
        for slot in range(self.working_set.size):
            if self.moments.reach[self.working_set.features[slot]] == 0:  # a constant column
                clear(self.outputs, scores + slot * self.outputs)
        return 0

    cdef int find_rounding(self, const double* column_norms) except -1 nogil:
        """A residual's error is epsilon times itself, plus its curvature times eta's error."""
        cdef double curvature = 0, total = 0
        q, rows, root = self.outputs, self.predictor.rows, sqrt(self.predictor.typical_curvature())
        weights = rows.curvature if q == 1 else self.weights
        for at in range(self.predictor.length):
            curvature += weights[at]
            total += weights[at] * rows.eta[at] * rows.eta[at]
        total += curvature * self.predictor.family.is_exponential
        for slot in range(self.working_set.size):
            j = self.working_set.features[slot]
            least = root * self.moments.reach[j]
            if least > LARGEST_NORM or 0 < least < 1 / LARGEST_NORM:
                self.is_refused = True
                refuse_curvature(j)  # the column would pass for a constant one
            for c in range(slot * q, slot * q + q):
                term = self.model.coef[c] * column_norms[c] / 16  # cancelling terms leave errors
                total += term * term
                self.norms[c] = max(column_norms[c], least) if least > 0 else 0
        self.magnitude = sqrt(2 * self.loss) + sqrt(total)
        self.intercept_norm = max(root, sqrt(curvature))
        return 0


cdef int refuse_curvature(Py_ssize_t j) except -1 with gil:
    raise ValueError(
        f"float64 cannot hold the loss's curvature in column {j} of X: bring X and y nearer to 1"
    )


cdef void hold_references(RowProblem problem, Projection projection) noexcept nogil:
    """The scores of a feature's outputs sum to zero, so one of a free feature's need not move."""
    q, coordinates = problem.outputs, projection.coordinates
    for first in range(projection.size - q + 1):
        c = coordinates[first]
        if c % q != 0 or coordinates[first + q - 1] != c + q - 1:
            continue
        if c < 0 or is_free(problem.penalty, c):
            held, total = first, 0.0
            for i in range(first, first + q):
                held = i if projection.norms[i] > projection.norms[held] else held
                total += projection.tolerances[i]
            projection.norms[held], projection.tolerances[held] = 0, 2 * total
