"""The multinomial loss, log(sum_k exp(eta_k)) - y . eta, where y is one-hot.

With p = softmax(eta), a row's Hessian is diag(p) - p p'. `Rows.curvature` holds weight * p.
"""

from libc.math cimport INFINITY, fabs, log

from riata._families.family cimport (
    AT_ONCE, MOST_ROW_STEPS, DualRow, Family, Rows, chi_squared, edge_share, is_escaping,
    log_one_plus, mean_eta, mean_target, row_gap, row_tolerance,
)
from riata._kernels.blas cimport largest, posv
from riata._kernels.memory cimport clear, copy, pieces
from riata._kernels.simd cimport axpy, dot, kernels
from riata._kernels.summation cimport total_of

cdef double ABSENT = -2000  # the intercept of a class that no row has: its probability is exactly 0


cdef struct Likeliest:  # the class with the largest `curvature`, in each of some rows
    double number[AT_ONCE]
    double own[AT_ONCE]     # that largest value
    double others[AT_ONCE]  # the sum of the rest


cdef class Multinomial(Family):
    def __cinit__(self):
        self.is_classifier = self.is_multiclass = self.is_likelihood = self.is_exponential = True

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        share = mean_target(rows, k)
        return (log(share) if share > 0 else ABSENT) - mean_eta(rows, k)

    cdef double evaluate_some(self, Rows rows, Py_ssize_t first) noexcept nogil:
        return evaluate_some(rows, first)

    cdef double gap(self, Rows rows, const double* dual, double scaling) noexcept nogil:
        """The divergence of p from y - u, which must be probabilities too."""
        cdef double bounds[AT_ONCE]
        cdef double total = 0
        for k in range(rows.outputs):
            for piece in range(pieces(rows.count, AT_ONCE)):
                first = piece * AT_ONCE
                count, at = min(rows.count - first, AT_ONCE), k * rows.count + first
                part = chi_squared(
                    count, scaling, dual + at, rows.residual + at, rows.curvature + at, bounds
                )
                if not part < INFINITY:
                    for i in range(count):
                        if not bounds[i] < INFINITY:
                            bounds[i] = divergence(rows, first + i, at + i, scaling * dual[at + i])
                    part = total_of(count, bounds)
                total += part
        return total

    cdef void curve(self, Rows rows, double* vector) noexcept nogil:
        """It measures each row from its likeliest class, so that nothing cancels."""
        cdef Likeliest top
        cdef double base[AT_ONCE]
        cdef double mean[AT_ONCE]
        for piece in range(pieces(rows.count, AT_ONCE)):
            first = piece * AT_ONCE
            count = find_likeliest(rows, first, &top)
            clear(count, mean)
            for i in range(count):
                base[i] = vector[<Py_ssize_t>top.number[i] * rows.count + first + i]
            for k in range(rows.outputs):
                p, v = rows.curvature + k * rows.count + first, vector + k * rows.count + first
                for i in range(count):
                    mean[i] += p[i] * (v[i] - base[i])
            for i in range(count):
                total = top.own[i] + top.others[i]
                mean[i] = mean[i] / total if total > 0 else 0
            for k in range(rows.outputs):
                p, v = rows.curvature + k * rows.count + first, vector + k * rows.count + first
                for i in range(count):
                    v[i] = p[i] * (v[i] - base[i] - mean[i])

    cdef void diagonal(self, Rows rows, double damping, double* out) noexcept nogil:
        # Two classes that compete have twice the curvature of the diagonal, p (1 - p).
        cdef Likeliest top
        cdef double scale[AT_ONCE]
        for piece in range(pieces(rows.count, AT_ONCE)):
            first = piece * AT_ONCE
            count = find_likeliest(rows, first, &top)
            for i in range(count):
                total = top.own[i] + top.others[i]
                scale[i] = 1.5 / max(total, 1e-300)
            for k in range(rows.outputs):
                p, own = rows.curvature + k * rows.count + first, out + k * rows.count + first
                for i in range(count):
                    rest = top.others[i] + (0 if top.number[i] == k else top.own[i] - p[i])
                    own[i] = p[i] * (rest * scale[i])

    cdef Py_ssize_t clip_dual(self, Rows rows, double* dual) noexcept nogil:
        """The row's own class takes up what the others lose, so that they still sum to 0."""
        cdef Py_ssize_t n_escaping = 0, own = 0, n = rows.count
        for i in range(n):
            others = 0.0
            for k in range(rows.outputs):
                at = k * n + i
                if rows.target[at] == 1:
                    own = at
                    continue
                escapes = is_escaping(rows, at, min(dual[at], 0.0))
                if escapes or dual[at] > 0:
                    dual[at], rows.curvature[at], n_escaping = 0, 0, n_escaping + escapes
                others -= dual[at]
            if rows.weights[i] > 0:
                dual[own] = others
        return n_escaping

    cdef double solve_row(
        self, DualRow row, const double* eta, double square, double* scratch,
    ) noexcept nogil:
        """Damped Newton steps from the last z. `row.curvature` holds p."""
        cdef double gap = 0
        q, p, step = row.outputs, row.curvature, scratch
        if row.is_new:
            softmax(q, row.z, p)
        for n_steps in range(MOST_ROW_STEPS):
            error = change = 0.0
            find_row_step(row, eta, square, step)
            for k in range(q):
                error = max(error, fabs(p[k] * step[k]))
                change = max(change, fabs(row.y[k] - p[k] - row.u[k]))
            longest = largest(q, step)  # past 1, the error may be far larger than its estimate
            if n_steps and error <= row_tolerance() * change + 1e-15 and longest <= 1:
                break
            axpy(q, (1 + log(longest)) / longest if longest > 1 else 1, step, row.z)
            softmax(q, row.z, p)
        for k in range(q):
            gap += row_gap(row.y[k] - p[k] - row.u[k], square, p[k])
            row.u[k] = row.y[k] - p[k]
        return gap

    cdef void intercept_step(self, Rows rows, double* sums, double* scratch) noexcept nogil:
        cdef Py_ssize_t held = 0, n = rows.count, q = rows.outputs
        p = scratch + q * q
        for k in range(q):
            for i in range(n):
                p[i] = rows.curvature[k * n + i] / max(rows.weights[i], 1e-300)
            scratch[k * (q + 1)] = 0
            for other in range(k + 1, q):
                scratch[k * q + other] = -dot(n, p, rows.curvature + other * n)
        for k in range(q):
            for other in range(k + 1, q):
                scratch[k * (q + 1)] -= scratch[k * q + other]
                scratch[other * (q + 1)] -= scratch[k * q + other]
            held = k if scratch[k * (q + 1)] > scratch[held * (q + 1)] else held
        for k in range(q):
            scratch[k * (q + 1)] = scratch[k * (q + 1)] or 1  # an absent class stays where it is
        scratch[held * (q + 1)] *= 2  # removes the null space, and changes nothing else
        if not posv(q, scratch, q, sums):
            clear(q, sums)


cdef void softmax(Py_ssize_t q, const double* z, double* p) noexcept nogil:
    cdef double top = -INFINITY, total = 0
    for k in range(q):
        top = max(top, z[k])
    for k in range(q):
        p[k] = z[k] - top
    kernels.exp(q, p)
    for k in range(q):
        total += p[k]
    for k in range(q):
        p[k] /= total


cdef void find_row_step(DualRow row, const double* eta, double square, double* step) noexcept nogil:
    """Newton's step for z by the Sherman-Morrison formula, less its mean under p."""
    cdef double along = 0, total = 0
    p = row.curvature
    for k in range(row.outputs):
        step[k] = eta[k] + square * (row.y[k] - p[k] - row.u[k]) - row.z[k]
        along += p[k] * step[k] / (1 + square * p[k])
        total += p[k] / (1 + square * p[k])
    for k in range(row.outputs):
        step[k] = (step[k] - along / total) / (1 + square * p[k])


cdef Py_ssize_t find_likeliest(Rows rows, Py_ssize_t first, Likeliest* top) noexcept nogil:
    """For the next few rows, whose number it returns."""
    count = min(rows.count - first, AT_ONCE)
    copy(count, rows.curvature + first, top.own)
    clear(count, top.number)
    clear(count, top.others)
    for k in range(1, rows.outputs):
        p, number = rows.curvature + k * rows.count + first, <double>k
        for i in range(count):
            is_likelier = 1.0 if p[i] > top.own[i] else 0.0  # a branch could not be predicted
            top.number[i] += is_likelier * (number - top.number[i])
        for i in range(count):
            top.others[i] += min(top.own[i], p[i])
        for i in range(count):
            top.own[i] = max(top.own[i], p[i])
    return count


cdef double evaluate_some(Rows rows, Py_ssize_t first) noexcept nogil:
    cdef Likeliest top
    cdef double highest[AT_ONCE]
    cdef double losses[AT_ONCE]
    cdef double scale[AT_ONCE]
    n, count, weights = rows.count, min(rows.count - first, AT_ONCE), rows.weights + first
    copy(count, rows.eta + first, highest)
    clear(count, losses)
    for k in range(1, rows.outputs):
        for i in range(count):
            highest[i] = max(highest[i], rows.eta[k * n + first + i])
    for k in range(rows.outputs):
        at = k * n + first
        for i in range(count):
            rows.curvature[at + i] = excess = rows.eta[at + i] - highest[i]
            losses[i] -= rows.target[at + i] * excess
        kernels.exp(count, rows.curvature + at)
    find_likeliest(rows, first, &top)
    for i in range(count):
        highest[i] = 1 + top.others[i]
    kernels.log(count, highest)
    for i in range(count):
        losses[i] += log_one_plus(top.others[i], highest[i])
        scale[i] = weights[i] / (1 + top.others[i])
    for k in range(rows.outputs):
        y, p, number = rows.target + k * n + first, rows.curvature + k * n + first, <double>k
        residual = rows.residual + k * n + first
        for i in range(count):
            p[i] *= scale[i]
            plain, careful = weights[i] * y[i] - p[i], scale[i] * top.others[i]
            residual[i] = careful if (top.number[i] == number) & (y[i] == 1) else plain  # 1 - p
    if rows.losses:
        axpy(count, 1, losses, rows.losses + first)
    return dot(count, weights, losses)


cdef double divergence(Rows rows, Py_ssize_t i, Py_ssize_t at, double dual) noexcept nogil:
    """One class's part of row i's gap, also where its probability has underflowed."""
    label, p = rows.weights[i] * rows.target[at], rows.curvature[at]
    share, top = label - dual, at
    if share <= 0:
        return p - share if share >= -4 * edge_share() * label else INFINITY
    if p <= 1e-290:
        for k in range(rows.outputs):
            top = k * rows.count + i if rows.eta[k * rows.count + i] > rows.eta[top] else top
    return p - share + share * (log(share / rows.curvature[top]) + (rows.eta[top] - rows.eta[at]))


FAMILY = Multinomial()
