"""The penalty on the working set at one alpha: its value, proximal step and conjugate.

A coordinate is one output of one feature, and has g(w) = l1 |w| + l2 w^2 / 2 on [lower, upper].
A *score* is minus the loss's derivative in a coordinate, so an optimum has score in dg(w).
"""

from libc.math cimport INFINITY, copysign, isinf, sqrt

from riata._kernels.memory cimport reserve
from riata._penalties.penalty cimport factor_of, l1_weight, lower_of, scale_of, upper_of


cdef class Terms(Workspace):
    def __init__(self, Penalty penalty):
        self.penalty, self.separable, self.has_dual = penalty, True, True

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
        cdef Py_ssize_t q = self.penalty.outputs
        cdef bint has_free = False
        strength, l1_ratio = 0 if isinf(alpha) else alpha, self.penalty.l1_ratio
        self.alpha, self.has_l2 = alpha, l1_ratio < 1 and strength > 0
        for slot in range(self.size // q):
            j = self.features[slot]
            factor, scale = factor_of(self.penalty, j), scale_of(self.penalty, j)
            lower, upper = lower_of(self.penalty, j), upper_of(self.penalty, j)
            if isinf(alpha) and factor > 0:
                lower = upper = clip(0, lower, upper)
            l1 = strength * l1_weight(self.penalty, j)
            l2 = strength * (1 - l1_ratio) * factor * scale * scale
            for c in range(slot * q, slot * q + q):
                self.l1[c], self.l2[c], self.lower[c], self.upper[c] = l1, l2, lower, upper
            has_free |= is_free(self, slot * q)
        self.has_free = has_free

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
        """Set `out` to the point of dg(coef) nearest the scores, and return the KKT violation.

        That is the largest distance beyond `noise` times a norm, as a share of its L1 weight.
        """
        cdef double violation = 0
        for c in range(self.size):
            out[c] = coordinate_subgradient(self, c, coef[c], scores[c])
            miss = fabs(scores[c] - out[c]) - noise * norms[c]
            if self.l1[c] > 0 and miss > violation * self.l1[c]:
                violation = miss / self.l1[c]
        return violation

    cdef double shrink(self, const double* coef, const double* scores, bint strict) noexcept nogil:
        """The largest factor in [0, 1] on the scores that keeps every conjugate finite.

        `strict` also keeps them small, where a tiny l2 or a distant bound makes them huge.
        """
        cdef double factor = 1
        for c in range(self.size):
            if factor * fabs(scores[c]) > self.l1[c]:
                factor = min(factor, coordinate_shrink(self, c, coef[c], scores[c], strict))
        return factor

    cdef double gap(self, const double* coef, const double* scores, double shrink) noexcept nogil:
        """sum g(w) + g*(z) - z w, at z = shrink * scores."""
        cdef double total = 0
        for c in range(self.size):
            total += coordinate_gap(self, c, coef[c], shrink * scores[c])
        return total

    cdef void level(self, double* coef) noexcept nogil:
        """Add to all outputs of each feature the number that makes their penalty least."""
        q = self.penalty.outputs
        for slot in range(self.size // q):
            amount, c = best_level(self, slot * q, coef + slot * q), slot * q
            for k in range(q if amount != 0 else 0):
                coef[c + k] = clip(coef[c + k] - amount, self.lower[c], self.upper[c])

    cdef Py_ssize_t list_face(
        self, const double* coef, const double* diagonal, int32_t* face,
    ) noexcept nogil:
        """List and count the coordinates that are on no kink or bound, and are not constant."""
        cdef Py_ssize_t count = 0
        for c in range(self.size):
            if diagonal[c] > 0 and is_smooth(self, c, coef[c]):
                face[count], count = c, count + 1
        return count

    cdef void add_curvatures(self, const double* coef, double* out) noexcept nogil:
        """Add the diagonal of the penalty's Hessian on the face, or a little more."""
        for c in range(self.size):
            out[c] += self.l2[c]

    cdef void curve(self, const double* coef, bint by_root, double* vector) noexcept nogil:
        """Multiply by that Hessian, or by an R such that it is R R'."""
        for c in range(self.size):
            vector[c] *= sqrt(self.l2[c]) if by_root else self.l2[c]

    cdef double shrunk_count(
        self, const double* coef, const double* diagonal, double inflation,
    ) noexcept nogil:
        """sum h / (h + inflation * the penalty's curvature), over coordinates that can move."""
        cdef double total = 0
        for c in range(self.size):
            if diagonal[c] > 0 and is_smooth(self, c, coef[c]):
                total += diagonal[c] / (diagonal[c] + inflation * self.l2[c])
        return total


cdef double best_level(Terms terms, Py_ssize_t c, const double* w) noexcept nogil:
    """argmin_t sum_k g(w_k - t): a median for the lasso, the mean for ridge, 0 if that ties."""
    cdef double balance, on, above, below, t = 0, mean = 0, least = INFINITY, most = -INFINITY
    q, l1, l2 = terms.penalty.outputs, terms.l1[c], terms.l2[c]
    for k in range(q):
        mean, least, most = mean + w[k] / q, min(least, w[k]), max(most, w[k])
    for _ in range(q + 1 if l1 > 0 else 0):  # walk downhill from kink to kink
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
    return clip(t if l1 > 0 else mean, most - terms.upper[c], least - terms.lower[c])
