"""A linear predictor on the working set's columns, with a loss evaluated at it."""

from libc.math cimport fabs

from riata._design.columns cimport column
from riata._design.design cimport MULTIPLY, SCAN
from riata._families.family cimport AT_ONCE
from riata._kernels.summation cimport total_of
from riata._kernels.memory cimport address, clear, copy, extend, pieces, reserve
from riata._kernels.runner cimport parts_for
from riata._kernels.simd cimport axpy, dot, line_axpy, line_dot

cdef enum:
    MAX_STEPS = 60
    PART_ENTRIES = 1 << 12  # of eta, that are worth handing to another thread
    MOST_PARTS = 64

cdef double SCATTERED_SHARE = 0.35
cdef double SHORT_STEP = 5e-5  # of the intercepts, within which an exponential is a parabola


cdef struct Evaluation:
    void* family
    Rows rows
    Py_ssize_t n_parts
    double values[MOST_PARTS]


cdef class Predictor(Workspace):
    """`target` and `offset` are outputs x rows. Intercepts go with the columns as gathered."""

    def __init__(self, Family family, WorkingSet working_set, target, weights, offset):
        self.family, self.working_set = family.with_weights(weights), working_set
        self.owner = target, weights, offset
        self.rows.outputs, self.rows.count = target.shape
        self.rows.target, self.rows.weights = <double*>address(target), <double*>address(weights)
        self.offset, self.length = <double*>address(offset), target.size
        reserve(self, &self.rows.eta, self.length)
        reserve(self, &self.rows.residual, self.length)
        reserve(self, &self.rows.curvature, self.length)
        reserve(self, &self.dual, self.length)
        reserve(self, &self.inverse_weights, self.rows.count)
        for i in range(self.rows.count):
            self.inverse_weights[i] = 1 / max(self.rows.weights[i], 1e-300)
        extend(self, &self.sums, 0, self.rows.outputs)
        extend(self, &self.imbalance, 0, self.rows.outputs)
        reserve(self, &self.scratch, self.rows.outputs * self.rows.outputs + self.rows.count)

    cdef int multiply(
        self, const double* intercepts, const double* coef, double* out,
    ) except -1 nogil:
        """out = intercepts + X coef, where NULL stands for zeros."""
        n, q = self.rows.count, self.rows.outputs
        if coef and is_scattered(self, coef):
            clear(self.length, out)
            for c in range(self.working_set.size * q):
                if coef[c] != 0:
                    x = column(self.working_set.columns, c // q)
                    line_axpy(x, coef[c], NULL, out + c % q * n)
        elif coef:
            for k in range(q):
                self.working_set.batch.add(coef + k, q, out + k * n, 1)
            self.working_set.matrix.apply(MULTIPLY, self.working_set.batch)
        else:
            clear(self.length, out)
        if intercepts:
            add_intercepts(self.rows, intercepts, 1, out)
        return 0

    cdef int scan(self, const double* vector, double* sums, double* scores) except -1 nogil:
        """The adjoint of `multiply`. NULL results are not wanted."""
        n, q = self.rows.count, self.rows.outputs
        for k in range(q):
            if sums:
                sums[k] = total_of(n, vector + k * n)
            if scores and is_thin(self):
                for slot in range(self.working_set.size):
                    x = column(self.working_set.columns, slot)
                    scores[slot * q + k] = line_dot(x, vector + k * n)
            elif scores:
                self.working_set.batch.add(vector + k * n, 1, scores + k, q)
        return self.working_set.matrix.apply(SCAN, self.working_set.batch)

    cdef int move_to(self, const double* intercepts, const double* coef) except -1 nogil:
        return self.move_from(self.offset, intercepts, coef)

    cdef int move_from(
        self, const double* start, const double* intercepts, const double* coef,
    ) except -1 nogil:
        """Evaluate the loss at eta = start + intercepts + X coef."""
        self.multiply(intercepts, coef, self.rows.eta)
        if start:
            axpy(self.length, 1, start, self.rows.eta)
        return self.evaluate()

    cdef int evaluate(self) except -1 nogil:
        """Find `value`, and the rows' residuals and curvatures, at `rows.eta`."""
        cdef Evaluation work
        work.n_parts = parts_for(min(<double>self.length / PART_ENTRIES, <double>MOST_PARTS))
        if work.n_parts == 1 or self.family.compares_rows:
            self.value = self.family.evaluate(self.rows)
            return 0
        work.family, work.rows = <void*>self.family, self.rows
        self.working_set.batch.runner.run(evaluate_part, &work, work.n_parts)
        self.value = total_of(work.n_parts, work.values)
        return 0

    cdef int fit_null(self, double* intercepts) except -1 nogil:
        clear(self.rows.outputs, intercepts)
        self.move_to(intercepts, NULL)
        if self.working_set.moments.centred:
            for k in range(self.rows.outputs):
                intercepts[k] = self.family.first_intercept(self.rows, k)
        self.move_to(intercepts, NULL)
        return self.balance(intercepts, 1e-22 * self.value)

    cdef int balance(self, double* intercepts, double tolerance) except -1 nogil:
        """Make `dual` the residual with its sums projected out, as an intercept demands.

        First the intercepts take Newton steps, while these promise more than `tolerance`.
        """
        cdef bint is_short = False
        longest = SHORT_STEP if tolerance > 1e-18 * self.value else SHORT_STEP / 100
        q, step = self.rows.outputs, self.imbalance
        if self.family.compares_rows or not self.working_set.moments.centred:
            copy(self.length, self.rows.residual, self.dual)
            return 0
        for steps_left in reversed(range(MAX_STEPS)):
            self.working_set.batch.runner.poll()
            self.scan(self.rows.residual, self.sums, NULL)
            copy(q, self.sums, step)
            self.family.intercept_step(self.rows, step, self.scratch)
            is_short = self.family.is_exponential and dot(q, step, step) < longest * longest
            if is_short or not (steps_left and dot(q, self.sums, step) > tolerance):
                break
            if not step_intercepts(self, intercepts, step):
                break
        self.multiply(step, NULL, self.dual)
        self.family.curve(self.rows, self.dual)
        for at in range(self.length):
            self.dual[at] = self.rows.residual[at] - self.dual[at]
        if is_short:  # so `dual` is the residual after the step, with no need to evaluate it
            axpy(q, 1, step, intercepts)
            add_intercepts(self.rows, step, 1, self.rows.eta)
            copy(self.length, self.dual, self.rows.residual)
            self.value = max(self.value - dot(q, self.sums, step) / 2, 0.0)
            clear(q, step)
        return 0

    cdef int project(self, double* vector) except -1 nogil:
        """Make the sums of a vector like the residual zero, as a step of the intercepts would."""
        if self.working_set.moments.centred:
            reserve(self, &self.spare, self.length)
            self.scan(vector, self.sums, NULL)
            self.family.intercept_step(self.rows, self.sums, self.scratch)
            self.multiply(self.sums, NULL, self.spare)
            self.family.curve(self.rows, self.spare)
            axpy(self.length, -1, self.spare, vector)
        return 0

    cdef double typical_curvature(self) noexcept nogil:
        """That of the parabola with the same mean loss and mean squared residual."""
        cdef double total = 0
        n, scaled = self.rows.count, self.scratch
        for k in range(self.rows.outputs):
            residual = self.rows.residual + k * n
            for i in range(n):
                scaled[i] = residual[i] * self.inverse_weights[i]
            total += dot(n, scaled, residual)
        return total / (2 * self.value * self.rows.outputs) if total > 0 and self.value > 0 else 1


cdef int evaluate_part(void* context, Py_ssize_t part) except -1 nogil:
    cdef double total = 0
    work = <Evaluation*>context
    count = pieces(work.rows.count, AT_ONCE)
    for piece in range(count * part // work.n_parts, count * (part + 1) // work.n_parts):
        total += (<Family>work.family).evaluate_some(work.rows, piece * AT_ONCE)
    work.values[part] = total
    return 0


cdef inline bint is_thin(Predictor predictor) noexcept nogil:
    """Whether the columns have so few entries that packing vectors for one pass costs more."""
    if predictor.working_set.columns is None or not predictor.working_set.columns.sparse:
        return False
    return predictor.working_set.matrix.entries <= 2 * predictor.rows.count


cdef bint is_scattered(Predictor predictor, const double* coef) noexcept nogil:
    """Whether so few of each column's outputs are in use that they are best added one by one."""
    cdef Py_ssize_t count = 0, size = predictor.working_set.size * predictor.rows.outputs
    if predictor.rows.outputs == 1 or predictor.working_set.columns is None:
        return False
    for c in range(size):
        count += coef[c] != 0
    return count <= SCATTERED_SHARE * size


cdef void add_intercepts(
    Rows rows, const double* intercepts, double scale, double* eta,
) noexcept nogil:
    for k in range(rows.outputs):
        amount = scale * intercepts[k]
        for i in range(rows.count):
            eta[k * rows.count + i] += amount


cdef bint step_intercepts(
    Predictor predictor, double* intercepts, const double* step,
) except -1 nogil:
    """Backtrack along `step`. False, with nothing moved, if no length lowers the loss."""
    cdef double length = 1, largest = 0
    rows, before, start = predictor.rows, predictor.value, predictor.dual
    for k in range(rows.outputs):
        largest = max(largest, fabs(step[k]))
    if predictor.family.is_exponential and largest > 20:  # far out, an exponential has no curvature
        length = 20 / largest
    copy(predictor.length, rows.eta, start)
    for _ in range(MAX_STEPS // 2):
        add_intercepts(rows, step, length, rows.eta)
        predictor.evaluate()
        if predictor.value < before:
            axpy(rows.outputs, length, step, intercepts)
            return True
        copy(predictor.length, start, rows.eta)
        if predictor.value <= before * (1 + 1e-14):
            break
        length /= 2
    predictor.evaluate()
    return False
