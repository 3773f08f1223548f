"""A dual point theta that is held row by row, so that its scores can be found to the last digit.

A projected score counts as met when it is off by no more than two roundings of each of its own
terms. Theta is then exactly feasible for an X whose entries differ in their last digits, however
large some of them are. Coordinates below zero are the intercepts, from -outputs up.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt

from riata._design.columns cimport column
from riata._design.design cimport SUMS
from riata._engine.quadratic.working_set cimport WorkingSet
from riata._kernels.summation cimport total_of
from riata._kernels.memory cimport copy, extend, reserve
from riata._kernels.simd cimport Line, line, line_axpy, line_dot

cdef double FLAT_SHARE = 1e-6  # of the subproblem's weight, for a row where the loss is linear


cdef struct ColumnSums:
    double score, size, square


cdef class DualPoint(Workspace):
    def __init__(self, Predictor predictor):
        self.predictor = predictor
        reserve(self, &self.theta, predictor.length)

    cdef int reset(self) except -1 nogil:
        copy(self.predictor.length, self.predictor.dual, self.theta)
        self.predictor.family.reset_dual()
        self.n_escaping = 0
        return 0

    cdef int start_projection(self, const double* floor) except -1 nogil:
        """A row with no curvature gets a little, since its theta can still move one way."""
        length = self.predictor.length
        reserve(self, &self.metric, length)
        reserve(self, &self.diagonal, length)
        reserve(self, &self.change, length)
        self.rows = self.predictor.rows
        for at in range(length):
            self.metric[at] = self.rows.curvature[at] or FLAT_SHARE * floor[at]
        self.rows.curvature = self.metric
        self.predictor.family.clip_dual(self.rows, self.theta)
        return 0

    cdef int measure(self, Projection projection) except -1 nogil:
        """Set its residuals, norms and tolerances. Without copies of columns, only intercepts'."""
        cdef double size = 0
        n, q, length = self.rows.count, self.rows.outputs, self.predictor.length
        self.predictor.family.diagonal(self.rows, 0, self.diagonal)
        for at in range(length):
            size += fabs(self.theta[at])
        self.typical_move = size / max(total_of(length, self.diagonal), 1e-300)
        for i in range(projection.size):
            c = projection.coordinates[i]
            if c < 0 or self.predictor.working_set.columns is not None:
                x = line(n, NULL, NULL) if c < 0 else column_of(self, c)
                first = (c + q) % q * n
                sums = column_sums(x, self.theta + first, self.diagonal + first, self.typical_move)
                projection.residual[i] = sums.score - projection.targets[i]
                projection.norms[i] = sqrt(sums.square)
                projection.tolerances[i] = 2 * DBL_EPSILON * sums.size
        return 0

    cdef int measure_in_place(self, Projection projection, const double* scores) except -1 nogil:
        """The rest of `measure`, from products. It sizes a score's terms by their 2-norm."""
        n, q, p = self.rows.count, self.rows.outputs, self.predictor.working_set.size
        reserve(self, &self.sums, 4 * p * q)
        sizes, squares, unused = self.sums, self.sums + p * q, self.sums + 2 * p * q
        for at in range(n * q):
            self.change[at] = (fabs(self.theta[at]) + self.diagonal[at] * self.typical_move) ** 2
        for k in range(q):
            sum_squares(self, self.change + k * n, sizes + k, unused)
            sum_squares(self, self.diagonal + k * n, squares + k, unused)
        for i in range(projection.size):
            c = projection.coordinates[i]
            if c >= 0:
                projection.residual[i] = scores[c] - projection.targets[i]
                projection.norms[i] = sqrt(squares[c])
                projection.tolerances[i] = (16 + sqrt(n)) * DBL_EPSILON * sqrt(sizes[c])
        return 0

    cdef int times(
        self, Py_ssize_t count, const int32_t* coordinates, const double* vector, double* out,
    ) except -1 nogil:
        """out = X' H X vector, on these coordinates."""
        n, q = self.rows.count, self.rows.outputs
        find_change(self, count, coordinates, vector)
        self.predictor.family.curve_dual(self.rows, self.change)
        cdef bint has_copies = self.predictor.working_set.columns is not None
        self.predictor.scan(self.change, self.spread, NULL if has_copies else self.spread + q)
        for i in range(count):
            c = coordinates[i]
            if c >= 0 and has_copies:
                out[i] = line_dot(column_of(self, c), self.change + c % q * n)
            else:
                out[i] = self.spread[q + c]
        return 0

    cdef int correct(self, Projection projection) except -1 nogil:
        """Take H X d off theta, for the projection's solution d, and keep it in f*'s domain."""
        find_change(self, projection.size, projection.coordinates, projection.solution)
        self.n_escaping += self.predictor.family.move_dual(self.rows, self.change, self.theta)
        return 0


cdef inline Line column_of(DualPoint dual, Py_ssize_t c) noexcept nogil:
    return column(dual.predictor.working_set.columns, c // dual.rows.outputs)


cdef int sum_squares(
    DualPoint dual, const double* weights, double* out, double* unused,
) except -1 nogil:
    held, q = <void*>dual.predictor.working_set, dual.rows.outputs
    (<WorkingSet>held).batch.add(weights, 1, unused, 1)
    (<WorkingSet>held).batch.add(weights, 1, unused + (<WorkingSet>held).size, 1)
    (<WorkingSet>held).batch.add(weights, 1, out, q)
    return (<WorkingSet>held).matrix.apply(SUMS, (<WorkingSet>held).batch)


cdef int find_change(
    DualPoint dual, Py_ssize_t count, const int32_t* coordinates, const double* vector,
) except -1 nogil:
    n, q = dual.rows.count, dual.rows.outputs
    cdef bint has_copies = dual.predictor.working_set.columns is not None
    n_slots = 0 if has_copies else dual.predictor.working_set.size
    extend(dual, &dual.spread, 0, q + q * n_slots)
    for i in range(count):
        if coordinates[i] < 0 or not has_copies:
            dual.spread[q + coordinates[i]] = vector[i]
    dual.predictor.multiply(dual.spread, NULL if has_copies else dual.spread + q, dual.change)
    for i in range(count):
        c = coordinates[i]
        if c >= 0 and has_copies:
            line_axpy(column_of(dual, c), vector[i], NULL, dual.change + c % q * n)
    return 0


cdef ColumnSums column_sums(
    Line x, const double* theta, const double* curvature, double typical_move,
) noexcept nogil:
    """x . theta by Knuth's two-sum, the size of its terms, and x' H x. No values stand for ones."""
    cdef double total = 0, lost = 0, size = 0, square = 0
    for k in range(x.count):
        i, value = x.index[k] if x.index else k, x.value[k] if x.value else 1
        term = value * theta[i]
        size += fabs(term) + fabs(value) * curvature[i] * typical_move
        square += curvature[i] * value * value
        before, total = total, total + term
        taken = total - before
        lost += (before - (total - taken)) + (term - taken)
    return ColumnSums(total + lost, size, square)
