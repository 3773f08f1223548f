"""The losses other than the squared one. A loss of one output is just its two formulas."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, copysign, exp, expm1, fabs, log

from riata._kernels.blas cimport posv
from riata._engine.quadratic.hessian cimport total_of
from riata._kernels.memory cimport address, clear, copy, pieces
from riata._kernels.simd cimport axpy, dot, kernels

import numpy as np

cdef double EDGE = 1e-15  # how far, as a share of itself, rounding may put u outside its domain

cdef double ABSENT = -2000  # the intercept of a class that no row has: its probability is exactly 0


cdef class Loss:
    def by_row(self, target, eta):
        """Each row's loss, summed over outputs, from two arrays of outputs x rows."""
        target, eta = (np.array(a, float, order="C") for a in np.broadcast_arrays(target, eta))
        q, n = target.shape
        weights, losses, unused = np.ones(n), np.zeros(n), np.empty((2, q, n))
        rows = Rows(
            n, q, <double*>address(target), <double*>address(weights), <double*>address(eta),
            <double*>address(unused[0]), <double*>address(unused[1]), <double*>address(losses),
        )
        with nogil:
            self.evaluate(rows)
        return losses

    cdef Local at(self, double y, double eta) noexcept nogil:
        """The loss, minus its derivative in eta, and its second derivative."""
        return Local(0, 0, 0)

    cdef void at_each(
        self, Py_ssize_t count, const double* y, const double* eta, Locals* out,
    ) noexcept nogil:
        """A loss with exponentials or logarithms overrides this, to take them all at once."""
        for i in range(count):
            put(out, i, self.at(y[i], eta[i]))

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        """loss(eta) + loss*(-u) + u eta, which is 0 when u is the residual."""
        return 0

    cdef Interval dual_domain(self, double y) noexcept nogil:
        """The u at which loss*(-u) is finite. It holds 0."""
        return Interval(-INFINITY, INFINITY)

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        """Where Newton's method starts. `rows.eta` holds the offset."""
        return -dot(rows.count, rows.weights, rows.eta + k * rows.count)

    cdef double evaluate(self, Rows rows) noexcept nogil:
        """The mean loss. Sets the rows' residuals and curvatures."""
        cdef double total = 0
        for k in range(rows.outputs):
            for piece in range(pieces(rows.count, AT_ONCE)):
                total += evaluate_some(self, rows, k, piece * AT_ONCE)
        return total

    cdef double gap(self, Rows rows, const double* dual, double shrink) noexcept nogil:
        cdef double total = 0
        for k in range(rows.outputs):
            for i in range(rows.count):
                at, weight = k * rows.count + i, rows.weights[i]
                miss = shrink * dual[at] - rows.residual[at]
                if self.has_asymptote and fabs(miss) < rows.curvature[at]:
                    # The gap is a divergence, which chi-squared bounds with no logarithm.
                    total += miss * (miss / rows.curvature[at])
                elif weight > 0:
                    u, domain = shrink * dual[at] / weight, self.dual_domain(rows.target[at])
                    if not domain.low <= u * (1 - EDGE) <= domain.high:
                        return INFINITY
                    total += weight * self.gap_at(rows.target[at], rows.eta[at], u)
        return total

    cdef void curve(self, Rows rows, double* vector) noexcept nogil:
        """Multiply a change of eta by the Hessian."""
        for at in range(rows.outputs * rows.count):
            vector[at] *= rows.curvature[at]

    cdef void diagonal(self, Rows rows, double damping, double* out) noexcept nogil:
        """The weights of the least-squares subproblem, in which outputs do not interact."""
        copy(rows.outputs * rows.count, rows.curvature, out)

    cdef void intercept_step(self, Rows rows, double* sums, double* scratch) noexcept nogil:
        """Turn the residuals' sums into Newton's step. `scratch` is outputs^2 + count long."""
        for k in range(rows.outputs):
            total = total_of(rows.count, rows.curvature + k * rows.count)
            sums[k] = sums[k] / total if total > 0 else 0

    cdef Py_ssize_t confine_dual(self, Rows rows, double* dual) noexcept nogil:
        """Put each entry that has left the domain on its edge, and hold it there by a curvature of
        zero. So too one that is most of the way to an asymptote. Returns how many of those it met.
        """
        cdef Py_ssize_t n_escaping = 0
        for k in range(rows.outputs):
            for i in range(rows.count):
                at, weight = k * rows.count + i, rows.weights[i]
                domain = self.dual_domain(rows.target[at])
                inside = min(max(dual[at], weight * domain.low), weight * domain.high)
                if self.has_asymptote and (domain.low == 0 or domain.high == 0):
                    if is_escaping(rows, at, inside):
                        inside, n_escaping, rows.curvature[at] = 0, n_escaping + 1, 0
                if inside != dual[at] and weight > 0:
                    dual[at], rows.curvature[at] = inside, 0
        return n_escaping


cdef inline bint is_escaping(Rows rows, Py_ssize_t at, double dual) noexcept nogil:
    return rows.curvature[at] > 0 and fabs(dual) < fabs(rows.residual[at]) / 2


cdef inline void put(Locals* out, Py_ssize_t i, Local local) noexcept nogil:
    out.value[i], out.residual[i] = local.value, local.residual
    out.curvature[i] = local.curvature


cdef double evaluate_some(Loss loss, Rows rows, Py_ssize_t k, Py_ssize_t first) noexcept nogil:
    cdef Locals local
    count, at = min(rows.count - first, AT_ONCE), k * rows.count + first
    weights = rows.weights + first
    loss.at_each(count, rows.target + at, rows.eta + at, &local)
    for i in range(count):  # a row with no weight may have overflowed
        weight, value = weights[i], local.value[i]
        residual, curvature = weight * local.residual[i], weight * local.curvature[i]
        local.value[i] = value if weight > 0 else 0
        rows.residual[at + i] = residual if weight > 0 else 0
        rows.curvature[at + i] = curvature if weight > 0 else 0
    if rows.losses:
        axpy(count, 1, local.value, rows.losses + first)
    return dot(count, weights, local.value)


cdef inline double log_one_plus(double x, double rounded) noexcept nogil:
    """As accurate as log1p, given `rounded` = log(1 + x): the second term undoes the rounding."""
    total = 1 + x
    return rounded - (total - 1 - x) * (1 / total)


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log(x) if x > 0 else 0


cdef inline double smoothed_share(Rows rows, Py_ssize_t k) noexcept nogil:
    return dot(rows.count, rows.weights, rows.target + k * rows.count) + 1e-20


cdef class Squared(Loss):
    cdef Local at(self, double y, double eta) noexcept nogil:
        return Local((y - eta) * (y - eta) / 2, y - eta, 1)

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        return (y - eta - u) * (y - eta - u) / 2

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        mean = dot(rows.count, rows.weights, rows.target + k * rows.count)
        return mean + Loss.first_intercept(self, rows, k)


cdef inline Local logistic(double y, double eta, double small, double logarithm) noexcept nogil:
    """Given small = exp(-|eta|), and log(1 + small)."""
    margin, likelier = (2 * y - 1) * eta, 1 / (1 + small)
    wrong = (small if margin > 0 else 1) * likelier
    value = log_one_plus(small, logarithm) + max(-margin, 0.0)
    return Local(value, (2 * y - 1) * wrong, small * likelier * likelier)


cdef class Logistic(Loss):
    """y is 0 or 1."""

    def __cinit__(self):
        self.has_asymptote = True

    cdef Local at(self, double y, double eta) noexcept nogil:
        small = exp(-fabs(eta))
        return logistic(y, eta, small, log(1 + small))

    cdef void at_each(
        self, Py_ssize_t count, const double* y, const double* eta, Locals* out,
    ) noexcept nogil:
        cdef double small[AT_ONCE]
        cdef double logarithms[AT_ONCE]
        for i in range(count):
            small[i] = -fabs(eta[i])
        kernels.exp(count, small)
        for i in range(count):
            logarithms[i] = 1 + small[i]
        kernels.log(count, logarithms)
        for i in range(count):
            put(out, i, logistic(y[i], eta[i], small[i], logarithms[i]))

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        margin, wrong = (2 * y - 1) * eta, (2 * y - 1) * u
        return self.at(y, eta).value + wrong * margin + x_log_x(wrong) + x_log_x(1 - wrong)

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(y - 1, y)

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        share = smoothed_share(rows, k)
        return log(share / max(1 - share, 1e-20)) + Loss.first_intercept(self, rows, k)


cdef inline Local poisson(double y, double eta, double mean, double log_y) noexcept nogil:
    """Given mean = exp(eta), and log(y) if y > 0."""
    excess = eta - log_y
    rise = y * expm1(excess) if y > 16 else mean - y  # slower, but large counts do not cancel
    value = rise - y * excess if y > 0 else mean  # which rounding can take below zero
    return Local(0 if value < 0 else value, max(y, 0.0) - mean, mean)


cdef class Poisson(Loss):
    def __cinit__(self):
        self.has_asymptote = True

    cdef Local at(self, double y, double eta) noexcept nogil:
        return poisson(y, eta, exp(eta), log(y) if y > 0 else 0)

    cdef void at_each(
        self, Py_ssize_t count, const double* y, const double* eta, Locals* out,
    ) noexcept nogil:
        cdef double means[AT_ONCE]
        cdef double logarithms[AT_ONCE]
        for i in range(count):
            means[i], logarithms[i] = eta[i], max(y[i], DBL_MIN)
        kernels.exp(count, means)
        kernels.log(count, logarithms)
        for i in range(count):
            put(out, i, poisson(y[i], eta[i], means[i], logarithms[i]))

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        return self.at(y - u, eta).value

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(-INFINITY, y)

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        cdef double largest = -INFINITY, total = 0
        offset = rows.eta + k * rows.count
        for i in range(rows.count):
            largest = max(largest, offset[i]) if rows.weights[i] > 0 else largest
        for i in range(rows.count):
            total += rows.weights[i] * exp(min(offset[i] - largest, 0.0))
        mean = dot(rows.count, rows.weights, rows.target + k * rows.count)
        return log((mean if mean > 0 else 1e-20) / total) - largest


cdef class Huber(Loss):
    cdef double delta

    def __init__(self, double delta):
        self.delta = delta

    cdef Local at(self, double y, double eta) noexcept nogil:
        r = y - eta
        if fabs(r) <= self.delta:
            return Local(r * r / 2, r, 1)
        return Local(self.delta * (fabs(r) - self.delta / 2), copysign(self.delta, r), 0)

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        r = y - eta
        clipped = min(max(r, -self.delta), self.delta)
        return (clipped - u) * ((clipped - u) / 2 + r - clipped)

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(-self.delta, self.delta)

    cdef void diagonal(self, Rows rows, double damping, double* out) noexcept nogil:
        # At full damping these are the weights of reweighted least squares, which never overshoots.
        for at in range(rows.outputs * rows.count):
            r = rows.target[at] - rows.eta[at]
            out[at] = rows.curvature[at]
            if fabs(r) > self.delta:
                out[at] += damping * rows.residual[at] / r

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        """Bisect on the sum of the residuals: Newton's method needs some rows within delta."""
        cdef double low = INFINITY, high = -INFINITY
        y, offset = rows.target + k * rows.count, rows.eta + k * rows.count
        for i in range(rows.count):
            if rows.weights[i] > 0:
                low, high = min(low, y[i] - offset[i]), max(high, y[i] - offset[i])
        middle = (low + high) / 2
        while high - low > 1e-3 * self.delta and low < middle < high:
            total = 0.0
            for i in range(rows.count):
                total += rows.weights[i] * self.at(y[i], offset[i] + middle).residual
            low, high = (middle, high) if total > 0 else (low, middle)
            middle = (low + high) / 2
        return middle


cdef class SquaredHinge(Loss):
    """y is 0 or 1."""

    cdef Local at(self, double y, double eta) noexcept nogil:
        shortfall = max(1 - (2 * y - 1) * eta, 0.0)
        return Local(shortfall * shortfall, 2 * (2 * y - 1) * shortfall, 2.0 * (shortfall > 0))

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        shortfall, force = 1 - (2 * y - 1) * eta, (2 * y - 1) * u
        miss = max(shortfall, 0.0) - force / 2
        return miss * miss - force * min(shortfall, 0.0)

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(0, INFINITY) if y > 0 else Interval(-INFINITY, 0)


cdef class Multinomial(Loss):
    """y is one-hot. `curvature` holds weight * p, and a row's Hessian is diag(p) - p p'."""

    def __cinit__(self):
        self.has_asymptote = self.is_shift_invariant = True

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        share = dot(rows.count, rows.weights, rows.target + k * rows.count)
        return (log(share) if share > 0 else ABSENT) + Loss.first_intercept(self, rows, k)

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

    cdef double gap(self, Rows rows, const double* dual, double shrink) noexcept nogil:
        """The divergence of p from y - u, which must be probabilities too."""
        cdef double total = 0
        for k in range(rows.outputs):
            for i in range(rows.count):
                at, weight = k * rows.count + i, rows.weights[i]
                share = weight * rows.target[at] - shrink * dual[at]
                miss = share - rows.curvature[at]
                if fabs(miss) < rows.curvature[at]:
                    total += miss * (miss / rows.curvature[at])
                    continue
                if share < -4 * EDGE * weight * rows.target[at]:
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

    cdef Py_ssize_t confine_dual(self, Rows rows, double* dual) noexcept nogil:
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
