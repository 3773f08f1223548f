"""The elastic net (Zou and Hastie, 2005), from the lasso to ridge:

    alpha * sum_j factor_j (l1_ratio |scale_j w_j| + (1 - l1_ratio) (scale_j w_j)^2 / 2).
"""

from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport int32_t

from riata._penalties.coordinate cimport (
    coordinate_gap, coordinate_scaling, coordinate_subgradient, is_smooth, minimiser,
    soft_threshold, term_change,
)
from riata._penalties.penalty cimport clip, l1_weight, pull


cdef class ElasticNet(Penalty):
    def __cinit__(self):
        self.is_separable = True

    cdef void fit_parabolas(self, const double* coef, const double* scores) noexcept nogil:
        """A subclass whose smooth part is no parabola sets `l2` to its curvature near the point."""

    cdef double entry_alpha(self, Py_ssize_t unit, const double* scores) noexcept nogil:
        cdef double largest = 0
        for k in range(self.outputs):
            largest = max(largest, pull(self, unit, scores[k]))
        return largest / l1_weight(self, unit) if largest > 0 else 0

    cdef double value(self, const double* coef) noexcept nogil:
        cdef double total = 0
        for c in range(self.size):
            total += fabs(coef[c]) * (self.l1[c] + self.l2[c] * fabs(coef[c]) / 2)
        return total

    cdef double change(self, const double* before, const double* after) noexcept nogil:
        cdef double total = 0
        for c in range(self.size):
            total += term_change(self, c, before[c], after[c])
        return total

    cdef void prox(self, const double* metric, double* point) noexcept nogil:
        for c in range(self.size):
            point[c] = minimiser(self, c, metric[c], metric[c] * point[c])

    cdef void project_orthant(self, const double* reference, double* point) noexcept nogil:
        cdef bint crosses
        for c in range(self.size):
            w, lower, upper = reference[c], self.lower[c], self.upper[c]
            crosses = (self.l1[c] > 0) & (copysign(1, w) * point[c] * (w != 0) <= 0)
            moved = clip(0 if crosses else point[c], lower, upper)
            point[c] = moved if (lower < w) & (w < upper) else clip(w, lower, upper)

    cdef double nearest_subgradient(
        self, const double* coef, const double* scores, const double* norms, double noise,
        double* out,
    ) noexcept nogil:
        cdef double violation = 0
        for c in range(self.size):
            out[c] = coordinate_subgradient(self, c, coef[c], scores[c])
            miss = fabs(scores[c] - out[c]) - noise * norms[c]
            if self.l1[c] > 0 and miss > violation * self.l1[c]:
                violation = miss / self.l1[c]
        return violation

    cdef double dual_scaling(
        self, const double* coef, const double* scores, bint strict,
    ) noexcept nogil:
        cdef double factor = 1
        for c in range(self.size):
            if factor * fabs(scores[c]) > self.l1[c]:
                factor = min(factor, coordinate_scaling(self, c, coef[c], scores[c], strict))
        return factor

    cdef double gap(self, const double* coef, const double* scores, double scaling) noexcept nogil:
        cdef double total = 0
        for c in range(self.size):
            total += coordinate_gap(self, c, coef[c], scaling * scores[c])
        return total

    cdef void centre_outputs(self, double* coef) noexcept nogil:
        q = self.outputs
        for slot in range(self.size // q):
            amount, c = best_shift(self, slot * q, coef + slot * q), slot * q
            for k in range(q):
                coef[c + k] = clip(coef[c + k] - amount, self.lower[c], self.upper[c])

    cdef Py_ssize_t list_active(
        self, const double* coef, const double* diagonal, int32_t* active,
    ) noexcept nogil:
        cdef Py_ssize_t count = 0
        for c in range(self.size):
            if diagonal[c] > 0 and is_smooth(self, c, coef[c]):
                active[count], count = c, count + 1
        return count

    cdef void add_curvatures(self, const double* coef, double* out) noexcept nogil:
        for c in range(self.size):
            out[c] += self.l2[c]

    cdef void curve(self, const double* coef, bint by_root, double* vector) noexcept nogil:
        for c in range(self.size):
            vector[c] *= sqrt(self.l2[c]) if by_root else self.l2[c]

    cdef double shrunk_count(
        self, const double* coef, const double* diagonal, double inflation,
    ) noexcept nogil:
        cdef double total = 0
        for c in range(self.size):
            if diagonal[c] > 0 and is_smooth(self, c, coef[c]):
                total += diagonal[c] / (diagonal[c] + inflation * self.l2[c])
        return total


cdef double best_shift(Penalty penalty, Py_ssize_t c, const double* w) noexcept nogil:
    """argmin_t sum_k g(w_k - t): a median for the lasso, the mean for ridge, 0 if that ties."""
    cdef double balance, on, above, below, t = 0, mean = 0, least = INFINITY, most = -INFINITY
    q, l1, l2 = penalty.outputs, penalty.l1[c], penalty.l2[c]
    for k in range(q):
        mean, least, most = mean + w[k] / q, min(least, w[k]), max(most, w[k])
    lowest, highest = most - penalty.upper[c], least - penalty.lower[c]
    if l1 == 0:
        return clip(mean, lowest, highest)
    for _ in range(q + 1):  # walk downhill from kink to kink
        balance, on, above, below = 0, 0, INFINITY, -INFINITY
        for k in range(q):
            balance, on = balance + (w[k] > t) - (w[k] < t), on + (w[k] == t)
            above = min(above, w[k]) if w[k] > t else above
            below = max(below, w[k]) if w[k] < t else below
        force = soft_threshold(l1 * balance + l2 * q * (mean - t), l1 * on)
        if force == 0:
            break
        t = clip(t + force / (l2 * q), below, above)
        if below < t < above:
            break
    return clip(t, lowest, highest)
