"""The losses other than the squared one. A loss of one output is just its two formulas."""

from libc.math cimport INFINITY, copysign, exp, expm1, fabs, log

from riata._core.blas cimport posv
from riata._core.hessian cimport total_of
from riata._core.memory cimport address, clear, copy
from riata._core.simd cimport dot

import numpy as np

cdef double EDGE = 1e-12  # how far rounding may put a dual point outside its domain


cdef class Loss:
    def by_row(self, target, eta):
        """Each row's loss, summed over outputs, from two arrays of outputs x rows."""
        target, eta = (np.array(a.T, float, order="C") for a in np.broadcast_arrays(target, eta))
        cdef Py_ssize_t i, n = target.shape[0], q = target.shape[1]
        cdef double one = 1
        losses, unused = np.empty(n), np.empty(2 * q)
        out, spare = <double*>address(losses), <double*>address(unused)
        y, linear = <double*>address(target), <double*>address(eta)
        with nogil:
            for i in range(n):
                row = Rows(1, q, y + i * q, &one, linear + i * q, spare, spare + q)
                out[i] = self.evaluate(row)
        return losses

    cdef Local at(self, double y, double eta) noexcept nogil:
        """The loss, minus its derivative in eta, and its second derivative."""
        return Local(0, 0, 0)

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        """loss(eta) + loss*(-u) + u eta, which is 0 when u is the residual."""
        return 0

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        """Where Newton's method starts. `rows.eta` holds the offset."""
        return -dot(rows.count, rows.weights, rows.eta + k * rows.count)

    cdef double evaluate(self, Rows rows) noexcept nogil:
        """The mean loss. Sets the rows' residuals and curvatures."""
        cdef double total = 0
        for k in range(rows.outputs):
            for i in range(rows.count):
                at, weight = k * rows.count + i, rows.weights[i]
                local = self.at(rows.target[at], rows.eta[at]) if weight > 0 else Local(0, 0, 0)
                total += weight * local.value
                rows.residual[at] = weight * local.residual
                rows.curvature[at] = weight * local.curvature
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
                    u = shrink * dual[at] / weight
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


cdef inline double log_one_plus(double x) noexcept nogil:
    """As accurate as log1p, and much quicker: the second term undoes the sum's rounding."""
    total = 1 + x
    return log(total) - (total - 1 - x) / total


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log(x) if x > 0 else 0


cdef inline double smoothed_share(Rows rows, Py_ssize_t k) noexcept nogil:
    return dot(rows.count, rows.weights, rows.target + k * rows.count) + 1e-20


cdef class Logistic(Loss):
    """y is 0 or 1."""

    def __cinit__(self):
        self.has_asymptote = True

    cdef Local at(self, double y, double eta) noexcept nogil:
        margin = (2 * y - 1) * eta
        small = exp(-fabs(margin))
        likelier = 1 / (1 + small)
        wrong = small * likelier if margin > 0 else likelier
        value = log_one_plus(small) + max(-margin, 0.0)
        return Local(value, (2 * y - 1) * wrong, small * likelier * likelier)

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        margin, wrong = (2 * y - 1) * eta, (2 * y - 1) * u
        if not -EDGE <= wrong <= 1 + EDGE:
            return INFINITY
        return self.at(y, eta).value + wrong * margin + x_log_x(wrong) + x_log_x(1 - wrong)

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        share = smoothed_share(rows, k)
        return log(share / max(1 - share, 1e-20)) + Loss.first_intercept(self, rows, k)


cdef class Poisson(Loss):
    def __cinit__(self):
        self.has_asymptote = True

    cdef Local at(self, double y, double eta) noexcept nogil:
        mean = exp(eta)
        if y <= 0:
            return Local(mean, -mean, mean)
        excess = eta - log(y)
        rise = y * expm1(excess) if y > 16 else mean - y  # slower, but large counts do not cancel
        value = rise - y * excess  # which rounding can take below zero
        return Local(0 if value < 0 else value, y - mean, mean)

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        return self.at(y - u, eta).value if y - u >= -EDGE * max(y, 1.0) else INFINITY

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
        if fabs(u) > self.delta * (1 + EDGE):
            return INFINITY
        r = y - eta
        clipped = min(max(r, -self.delta), self.delta)
        return (clipped - u) * ((clipped - u) / 2 + r - clipped)

    cdef void diagonal(self, Rows rows, double damping, double* out) noexcept nogil:
        cdef bint inside
        # At full damping these are the weights of reweighted least squares, which never overshoots.
        for at in range(rows.outputs * rows.count):
            r = rows.target[at] - rows.eta[at]
            inside = fabs(r) <= self.delta
            out[at] = rows.curvature[at] if inside else damping * rows.residual[at] / r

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
        if force < -EDGE:
            return INFINITY
        miss = max(shortfall, 0.0) - force / 2
        return miss * miss - force * min(shortfall, 0.0)


cdef class Multinomial(Loss):
    """y is one-hot. `curvature` holds weight * p, and a row's Hessian is diag(p) - p p'."""

    def __cinit__(self):
        self.has_asymptote = self.is_shift_invariant = True

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        return log(smoothed_share(rows, k)) + Loss.first_intercept(self, rows, k)

    cdef double evaluate(self, Rows rows) noexcept nogil:
        cdef double total = 0
        n = rows.count
        for i in range(n):
            top = likeliest(rows, i)
            others, loss, weight = 0.0, 0.0, rows.weights[i]
            for k in range(rows.outputs):
                behind = rows.eta[top] - rows.eta[k * n + i]
                rows.curvature[k * n + i] = exp(-behind)
                others += rows.curvature[k * n + i] if k * n + i != top else 0
                loss += rows.target[k * n + i] * behind
            total += weight * (loss + log_one_plus(others))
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
                if share < -EDGE * weight:
                    return INFINITY
                total += rows.curvature[at] - share
                if share > 0:
                    total += share * log_ratio(rows, i, at, share)
        return total

    cdef void curve(self, Rows rows, double* vector) noexcept nogil:
        n = rows.count
        for i in range(n):
            top, mean = vector[likeliest(rows, i)], 0.0  # measured from the top, nothing cancels
            for k in range(rows.outputs):
                mean += rows.curvature[k * n + i] * (vector[k * n + i] - top)
            mean = mean / rows.weights[i] if rows.weights[i] > 0 else 0
            for k in range(rows.outputs):
                vector[k * n + i] = rows.curvature[k * n + i] * (vector[k * n + i] - top - mean)

    cdef void diagonal(self, Rows rows, double damping, double* out) noexcept nogil:
        # Two classes that compete have twice the curvature of the diagonal, p (1 - p).
        for k in range(rows.outputs):
            for i in range(rows.count):
                weighted, weight = rows.curvature[k * rows.count + i], rows.weights[i]
                out[k * rows.count + i] = 1.5 * weighted * (1 - weighted / weight) if weight else 0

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
