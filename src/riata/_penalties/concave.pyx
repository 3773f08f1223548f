"""MCP (Zhang, 2010) and SCAD (Fan and Li, 2001), as the lasso whose weights are their slopes.

With t = scale |w| and level = alpha factor, the penalty's slope in t is the level up to
knee * level, and falls linearly to 0 at gamma * level. The knee is 0 for MCP and 1 for SCAD. At
zero the slope is the lasso's, so the search for the working set needs no change.
"""

cimport cython
from libc.math cimport fabs, isinf

from riata._penalties.coordinate cimport coordinate_subgradient
from riata._penalties.elastic_net cimport ElasticNet
from riata._penalties.penalty cimport clip, factor_of, l1_weight, scale_of


cdef inline double value_at(double t, double level, double gamma, double knee) noexcept nogil:
    t = min(t, gamma * level)
    bend = max(t - knee * level, 0.0)
    return t * level - bend * bend / (2 * (gamma - knee))


cdef inline double slope_at(double t, double level, double gamma, double knee) noexcept nogil:
    return clip((gamma * level - t) / (gamma - knee), 0, level)


@cython.ufunc
cdef double concave_value(double t, double level, double gamma, double knee) noexcept nogil:
    return value_at(t, level, gamma, knee)


@cython.ufunc
cdef double concave_slope(double t, double level, double gamma, double knee) noexcept nogil:
    return slope_at(t, level, gamma, knee)


cdef class Concave(ElasticNet):
    """`spec.concave` starts with gamma and the knee. The gap only measures stationarity."""

    cdef double gamma, knee, slack

    def __init__(self, spec, *args):
        ElasticNet.__init__(self, spec, *args)
        self.gamma, self.knee, self.is_convex = spec.concave[0], spec.concave[1], False

    cdef void set_alpha(self, double alpha) noexcept nogil:
        ElasticNet.set_alpha(self, alpha)
        self.has_free &= isinf(alpha)  # only the fit for alpha_max has a dual point to project

    cdef double reweight(self, const double* coef) noexcept nogil:
        cdef double drift = 0
        for c in range(self.size):
            j = self.features[c]
            level, scale = self.alpha * factor_of(self, j), scale_of(self, j)
            l1 = scale * level
            if coef[c] != 0:
                l1 = scale * slope_at(scale * fabs(coef[c]), level, self.gamma, self.knee)
            if l1 != self.l1[c]:
                drift, self.l1[c] = max(drift, fabs(l1 - self.l1[c]) / (scale * level)), l1
        return drift

    cdef double value(self, const double* coef) noexcept nogil:
        cdef double total = 0
        for c in range(self.size):
            if coef[c] != 0:
                j = self.features[c]
                t, level = scale_of(self, j) * fabs(coef[c]), self.alpha * factor_of(self, j)
                total += value_at(t, level, self.gamma, self.knee)
        return total

    cdef double change(self, const double* before, const double* after) noexcept nogil:
        return self.value(after) - self.value(before)

    cdef double nearest_subgradient(
        self, const double* coef, const double* scores, const double* norms, double noise,
        double* out,
    ) noexcept nogil:
        """A slope may vanish, so a violation is a share of the slope at zero."""
        cdef double violation = 0
        self.slack = 0
        for c in range(self.size):
            out[c] = coordinate_subgradient(self, c, coef[c], scores[c])
            miss = fabs(scores[c] - out[c]) - noise * norms[c]
            steepest = self.alpha * l1_weight(self, self.features[c])
            self.slack += max(miss, 0.0) * fabs(coef[c])
            if miss > violation * steepest and steepest > 0:
                violation = miss / steepest
        return violation

    cdef double dual_scaling(
        self, const double* coef, const double* scores, bint strict,
    ) noexcept nogil:
        return 1

    cdef double gap(self, const double* coef, const double* scores, double scaling) noexcept nogil:
        return self.slack
