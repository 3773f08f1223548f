"""The multinomial loss, log(sum_k exp(eta_k)) - y . eta, where y is one-hot.

With p = softmax(eta), a row's Hessian is diag(p) - p p'. `Rows.curvature` holds weight * p.
"""

from libc.math cimport INFINITY, fabs, log

from riata._families.family cimport (
    MOST_ROW_STEPS, DualRow, Family, Rows, edge_share, is_escaping, log_one_plus, mean_eta,
    mean_target, row_gap, row_tolerance,
)
from riata._kernels.blas cimport largest, posv
from riata._kernels.memory cimport clear
from riata._kernels.simd cimport axpy, dot, kernels

cdef double ABSENT = -2000  # the intercept of a class that no row has: its probability is exactly 0


cdef class Multinomial(Family):
    def __cinit__(self):
        self.is_classifier = self.is_multiclass = self.is_likelihood = self.is_exponential = True

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        share = mean_target(rows, k)
        return (log(share) if share > 0 else ABSENT) - mean_eta(rows, k)

    cdef double evaluate(self, Rows rows) noexcept nogil:
        cdef double total = 0
        n = rows.count
        for i in range(n):
            top_eta = rows.eta[likeliest(rows, i)]
            for k in range(rows.outputs):
                rows.curvature[k * n + i] = rows.eta[k * n + i] - top_eta
        kernels.exp(rows.outputs * n, rows.curvature)
        for i in range(n):
            top = likeliest(rows, i)
            others, loss, weight = 0.0, 0.0, rows.weights[i]
            for k in range(rows.outputs):
                others += rows.curvature[k * n + i] if k * n + i != top else 0
                loss += rows.target[k * n + i] * (rows.eta[top] - rows.eta[k * n + i])
            loss += log_one_plus(others, log(1 + others))
            total += weight * loss
            if rows.losses:
                rows.losses[i] += loss
            scale = weight / (1 + others)
            for k in range(rows.outputs):
                at = k * n + i
                rows.curvature[at] *= scale
                rows.residual[at] = weight * rows.target[at] - rows.curvature[at]
            if rows.target[top] == 1:  # 1 - p, without the cancellation
                rows.residual[top] = scale * others
        return total

    cdef double gap(self, Rows rows, const double* dual, double scaling) noexcept nogil:
        """The divergence of p from y - u, which must be probabilities too."""
        cdef double total = 0
        for k in range(rows.outputs):
            for i in range(rows.count):
                at, weight = k * rows.count + i, rows.weights[i]
                share = weight * rows.target[at] - scaling * dual[at]
                miss = share - rows.curvature[at]
                if fabs(miss) < rows.curvature[at]:
                    total += miss * (miss / rows.curvature[at])
                    continue
                if share < -4 * edge_share() * weight * rows.target[at]:
                    return INFINITY
                total += rows.curvature[at] - share
                if share > 0:
                    total += share * log_ratio(rows, i, at, share)
        return total

    cdef void curve(self, Rows rows, double* vector) noexcept nogil:
        n = rows.count
        for i in range(n):
            top, mean = vector[likeliest(rows, i)], 0.0  # measured from the top, nothing cancels
            total = 0.0
            for k in range(rows.outputs):
                mean += rows.curvature[k * n + i] * (vector[k * n + i] - top)
                total += rows.curvature[k * n + i]
            mean = mean / total if total > 0 else 0
            for k in range(rows.outputs):
                vector[k * n + i] = rows.curvature[k * n + i] * (vector[k * n + i] - top - mean)

    cdef void diagonal(self, Rows rows, double damping, double* out) noexcept nogil:
        # Two classes that compete have twice the curvature of the diagonal, p (1 - p).
        n = rows.count
        for i in range(n):
            top, others = likeliest(rows, i), 0.0
            for k in range(rows.outputs):
                others += rows.curvature[k * n + i] if k * n + i != top else 0
            total = others + rows.curvature[top]
            for k in range(rows.outputs):
                own = rows.curvature[k * n + i]
                rest = others if k * n + i == top else total - own
                out[k * n + i] = 1.5 * own * (rest / total) if total > 0 else 0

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
            if n_steps and error <= row_tolerance() * change + 1e-15:
                break
            longest = largest(q, step)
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


cdef inline Py_ssize_t likeliest(Rows rows, Py_ssize_t i) noexcept nogil:
    """The place in `eta` of the class that row i favours."""
    top = i
    for k in range(1, rows.outputs):
        top = k * rows.count + i if rows.eta[k * rows.count + i] > rows.eta[top] else top
    return top


cdef inline double log_ratio(Rows rows, Py_ssize_t i, Py_ssize_t at, double share) noexcept nogil:
    """log(share / curvature), also where the probability has underflowed."""
    if rows.curvature[at] > 1e-290:
        return log(share / rows.curvature[at])
    top = likeliest(rows, i)
    return log(share / rows.curvature[top]) + rows.eta[top] - rows.eta[at]


FAMILY = Multinomial()
