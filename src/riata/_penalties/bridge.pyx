"""The bridge penalty (Frank and Friedman, 1993) for q > 1, with no bounds:

    alpha * sum_j factor_j |scale_j w_j|^q.

It is smooth, so L-BFGS takes it in place of ridge, with `l2` as its curvature near the point.
"""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, copysign, fabs

from riata._kernels.memory cimport reserve
from riata._kernels.simd cimport dot, kernels
from riata._penalties.elastic_net cimport ElasticNet
from riata._penalties.penalty cimport clip, factor_of, scale_of

cdef double SHORT_MOVE = 1e-5  # as a share of w: over it, a difference would lose more digits
cdef double POWER_ERROR = 1e-12  # in `raise_sizes`, for each unit of the exponent


cdef class ConvexBridge(ElasticNet):
    cdef double q
    cdef double* units   # by coordinate: the scale
    cdef double* forces  # the slope at w = 1 / scale
    cdef double* slopes  # these two are scratch
    cdef double* other

    def __init__(self, spec, double l1_ratio, Py_ssize_t outputs, scale):
        ElasticNet.__init__(self, spec, 0.0, outputs, scale)
        self.q, self.is_separable, size = spec.power, False, self.n_features * outputs
        reserve(self, &self.units, size)
        reserve(self, &self.forces, size)
        reserve(self, &self.slopes, size)
        reserve(self, &self.other, size)

    cdef void set_alpha(self, double alpha) noexcept nogil:
        ElasticNet.set_alpha(self, alpha)
        for c in range(self.size):
            j = self.features[c // self.outputs]
            self.units[c] = scale_of(self, j)
            self.forces[c] = self.q * alpha * factor_of(self, j) * self.units[c]

    cdef double value(self, const double* coef) noexcept nogil:
        find_slopes(self, coef, self.slopes)
        return dot(self.size, self.slopes, coef) / self.q

    cdef double change(self, const double* before, const double* after) noexcept nogil:
        cdef double total = 0
        find_slopes(self, before, self.slopes)
        find_slopes(self, after, self.other)
        for c in range(self.size):
            move = after[c] - before[c]
            trapezoid = move * (self.slopes[c] + self.other[c]) / 2
            difference = (self.other[c] * after[c] - self.slopes[c] * before[c]) * (1 / self.q)
            total += trapezoid if fabs(move) < SHORT_MOVE * fabs(before[c]) else difference
        return total

    cdef double nearest_subgradient(
        self, const double* coef, const double* scores, const double* norms, double noise,
        double* out,
    ) noexcept nogil:
        """With no L1 weight, a violation is a share of the mean slope. NULL `norms` skip it."""
        cdef double worst = 0, total = 0, count = 0
        find_slopes(self, coef, out)
        if not norms:
            return 0
        for c in range(self.size):
            if self.forces[c] > 0:
                worst = max(worst, (fabs(scores[c] - out[c]) - noise * norms[c]) / self.units[c])
                total += max(fabs(out[c]), fabs(scores[c])) / self.units[c]
                count += scores[c] != 0 or out[c] != 0
        return worst * count / total if worst > 0 else 0

    cdef double dual_scaling(
        self, const double* coef, const double* scores, bint strict,
    ) noexcept nogil:
        return 1

    cdef double gap(self, const double* coef, const double* scores, double scaling) noexcept nogil:
        """With v the point whose slope is z, the gap is g(w) - g(v) - z (w - v).

        Where those terms cancel, convexity gives the better bound (g'(w) - z) (w - v).
        """
        cdef double total = 0, margin = 1 + POWER_ERROR * max(self.q, 1 / (self.q - 1))
        find_slopes(self, coef, self.slopes)
        invert_slopes(self, scores, scaling, self.other)
        for c in range(self.size):
            if self.forces[c] > 0:
                w, v, z = coef[c], self.other[c], scaling * scores[c]
                values = self.slopes[c] * w * (1 / self.q) + z * v * (1 - 1 / self.q)
                total += min(fabs((self.slopes[c] - z) * (w - v)), values * margin - z * w)
            elif scores[c] != 0:
                return INFINITY
        return total if total < INFINITY else INFINITY  # an overflow may have left NaN

    cdef void fit_parabolas(self, const double* coef, const double* scores) noexcept nogil:
        """The secant to the point whose slope is the score, since at 0 the tangent is no guide."""
        find_slopes(self, coef, self.slopes)
        invert_slopes(self, scores, 1, self.other)
        for c in range(self.size):
            run, rise = self.other[c] - coef[c], scores[c] - self.slopes[c]
            if not fabs(run) > SHORT_MOVE * fabs(coef[c]):
                run, rise = coef[c], (self.q - 1) * self.slopes[c]
            if self.forces[c] > 0:
                self.l2[c] = clip(fabs(rise / run) if run != 0 else INFINITY, 1e-290, 1e290)


cdef void find_slopes(ConvexBridge penalty, const double* coef, double* out) noexcept nogil:
    for c in range(penalty.size):
        out[c] = coef[c] * penalty.units[c]
    raise_sizes(penalty.size, out, penalty.q - 1)
    for c in range(penalty.size):
        out[c] = copysign(penalty.forces[c] * out[c], coef[c]) if coef[c] != 0 else 0


cdef void invert_slopes(
    ConvexBridge penalty, const double* scores, double scaling, double* out,
) noexcept nogil:
    """The point whose slopes are `scaling` times the scores, where there is a penalty."""
    for c in range(penalty.size):
        out[c] = scaling * scores[c] / penalty.forces[c]
    raise_sizes(penalty.size, out, 1 / (penalty.q - 1))
    for c in range(penalty.size):
        out[c] = copysign(out[c] / penalty.units[c], scores[c]) if scores[c] != 0 else 0


cdef void raise_sizes(Py_ssize_t count, double* values, double exponent) noexcept nogil:
    """|values| ^ exponent, in place. The logarithm's kernel needs a finite, normal number."""
    for c in range(count):
        values[c] = clip(fabs(values[c]), DBL_MIN, 1e308)
    kernels.log(count, values)
    for c in range(count):
        values[c] *= exponent
    kernels.exp(count, values)
