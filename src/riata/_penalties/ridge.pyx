"""The elastic net with no L1 term and no bounds, whose certificate needs only short formulas."""

from libc.math cimport isinf

from riata._penalties.elastic_net cimport ElasticNet


cdef class SquaredNorm(ElasticNet):
    cdef double nearest_subgradient(
        self, const double* coef, const double* scores, const double* norms, double noise,
        double* out,
    ) noexcept nogil:
        if not penalises_all(self):
            return ElasticNet.nearest_subgradient(self, coef, scores, norms, noise, out)
        for c in range(self.size):
            out[c] = self.l2[c] * coef[c]
        return 0

    cdef double dual_scaling(
        self, const double* coef, const double* scores, bint strict,
    ) noexcept nogil:
        if penalises_all(self) and not strict:
            return 1
        return ElasticNet.dual_scaling(self, coef, scores, strict)

    cdef double gap(self, const double* coef, const double* scores, double scaling) noexcept nogil:
        """sum (z - l2 w)^2 / (2 l2)."""
        cdef double total = 0
        if not penalises_all(self):
            return ElasticNet.gap(self, coef, scores, scaling)
        for c in range(self.size):
            miss = scaling * scores[c] - self.l2[c] * coef[c]
            total += miss * (miss / self.l2[c])
        return total / 2


cdef inline bint penalises_all(SquaredNorm penalty) noexcept nogil:
    """Whether every l2 is positive. An infinite alpha holds the coefficients by bounds instead."""
    return not (penalty.has_free or isinf(penalty.alpha))
