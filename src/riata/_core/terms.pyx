"""The penalty on the working set at one alpha: its value, proximal step and conjugate.

A coordinate is one output of one feature, and has g(w) = l1 |w| + l2 w^2 / 2 on [lower, upper].
A *score* is minus the loss's derivative in a coordinate, so an optimum has score in dg(w).
"""

from libc.math cimport INFINITY, isinf

from riata._core.memory cimport reserve
from riata._core.penalty cimport factor_of, l1_weight, lower_of, scale_of, upper_of


cdef class Terms(Workspace):
    def __init__(self, Penalty penalty):
        self.penalty, self.separable = penalty, True

    cdef int cover(self, Py_ssize_t count, const int32_t* features) except -1 nogil:
        """Describe these features from the next `set_alpha` on."""
        self.size, self.features = count * self.penalty.outputs, features
        reserve(self, &self.l1, self.size)
        reserve(self, &self.l2, self.size)
        reserve(self, &self.lower, self.size)
        reserve(self, &self.upper, self.size)
        return 0

    cdef void set_alpha(self, double alpha) noexcept nogil:
        """An infinite alpha holds each penalised coordinate as near zero as its bounds allow."""
        cdef Py_ssize_t c = 0
        self.alpha, self.has_free = alpha, False
        self.has_l2 = self.penalty.l1_ratio < 1 and 0 < alpha < INFINITY
        strength = 0 if isinf(alpha) else alpha
        for slot in range(self.size // self.penalty.outputs):
            j = self.features[slot]
            factor, scale = factor_of(self.penalty, j), scale_of(self.penalty, j)
            lower, upper = lower_of(self.penalty, j), upper_of(self.penalty, j)
            if isinf(alpha) and factor > 0:
                lower = upper = clip(0, lower, upper)
            for _ in range(self.penalty.outputs):
                self.l1[c] = strength * l1_weight(self.penalty, j)
                self.l2[c] = strength * (1 - self.penalty.l1_ratio) * factor * scale * scale
                self.lower[c], self.upper[c] = lower, upper
                self.has_free |= is_free(self, c)
                c += 1

    cdef double value(self, const double* coef) noexcept nogil:
        cdef double total = 0
        for c in range(self.size):
            total += fabs(coef[c]) * (self.l1[c] + self.l2[c] * fabs(coef[c]) / 2)
        return total

    cdef double change(self, const double* before, const double* after) noexcept nogil:
        """value(after) - value(before), without cancellation."""
        cdef double total = 0
        for c in range(self.size):
            total += term_change(self, c, before[c], after[c])
        return total

    cdef void prox(self, const double* metric, double* point) noexcept nogil:
        """point = argmin_w sum_c metric_c (w_c - point_c)^2 / 2 + g(w)."""
        for c in range(self.size):
            point[c] = minimiser(self, c, metric[c], metric[c] * point[c])

    cdef void confine(self, const double* reference, double* point) noexcept nogil:
        """Stop an extrapolation from `reference` at kinks and bounds, and hold what is on one."""
        for c in range(self.size):
            w = reference[c]
            if not self.lower[c] < w < self.upper[c]:
                point[c] = w
            elif self.l1[c] > 0 and (w == 0 or (w > 0) != (point[c] > 0)):
                point[c] = 0
            point[c] = clip(point[c], self.lower[c], self.upper[c])

    cdef Optimality forgive(
        self, const double* coef, double* scores, const double* norms, double noise,
    ) noexcept nogil:
        """Move into dg(w) each score that misses it by no more than its rounding error."""
        result = Optimality(0, 0)
        for c in range(self.size):
            w, l1 = coef[c], self.l1[c]
            low = -INFINITY if w <= self.lower[c] else self.l2[c] * w + (l1 if w > 0 else -l1)
            high = INFINITY if w >= self.upper[c] else self.l2[c] * w + (-l1 if w < 0 else l1)
            nearest = clip(scores[c], low, high)
            miss = fabs(scores[c] - nearest)
            if miss <= noise * norms[c] + 2 * tie() * l1:
                scores[c] = nearest
                result.forgiven += miss * fabs(w)
            elif l1 > 0 and miss > result.violation * l1:
                result.violation = miss / l1
        return result

    cdef double shrink(self, const double* coef, const double* scores, bint strict) noexcept nogil:
        """The largest factor in [0, 1] on the scores that keeps every conjugate finite.

        `strict` also keeps them small, where a tiny l2 or a distant bound makes them huge.
        """
        cdef double factor = 1
        for c in range(self.size):
            score, limit = scores[c], self.l1[c] + self.l2[c] * fabs(coef[c])
            if factor * fabs(score) <= limit:
                continue
            if strict and limit > 0 and not is_blocked(self, c, coef[c], score):
                factor = limit / fabs(score)
            elif self.l2[c] == 0 and isinf(self.upper[c] if score > 0 else self.lower[c]):
                factor = limit / fabs(score)
        return factor

    cdef double gap(self, const double* coef, const double* scores, double shrink) noexcept nogil:
        """sum g(w) + g*(z) - z w at z = shrink * scores, where g*(z) = z u - g(u) at its best u."""
        cdef double u, total = 0
        for c in range(self.size):
            z = shrink * scores[c]
            excess = soft_threshold(z, self.l1[c])
            if self.l2[c] > 0:
                u = excess / self.l2[c]
            else:
                u = copysign(INFINITY, excess) if excess != 0 else 0
            u = clip(u, self.lower[c], self.upper[c])
            if u != coef[c]:
                total += z * (u - coef[c]) + term_change(self, c, u, coef[c])
        return total
