"""The Poisson loss, mu - y - y log(mu / y), where mu = exp(eta)."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, exp, expm1, log

from riata._families.deviance cimport log_mean_exp
from riata._families.family cimport AT_ONCE, Family, Interval, Local, Locals, Rows, mean_target, put
from riata._kernels.blas cimport largest
from riata._kernels.simd cimport kernels


cdef double LARGE = 16  # counts past which mean - y would lose digits that expm1 keeps


cdef inline Local poisson(double y, double excess, double mean, double rise) noexcept nogil:
    """Given mean = exp(eta), and if y > 0, excess = eta - log(y) and rise = mean - y."""
    value = rise - y * excess if y > 0 else mean  # which rounding can take below zero
    return Local(0 if value < 0 else value, max(y, 0.0) - mean, mean)


cdef class Poisson(Family):
    gives_intervals = True

    def __cinit__(self):
        self.has_log_link = self.is_likelihood = self.is_exponential = True

    def check(self, target):
        if target.min() < 0:
            raise ValueError("y must not be negative for loss='poisson'")

    def typical_curvature(self, double mean):
        return mean

    cdef Local at(self, double y, double eta) noexcept nogil:
        mean, excess = exp(eta), eta - (log(y) if y > 0 else 0)
        return poisson(y, excess, mean, y * expm1(excess) if y > LARGE else mean - y)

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
            put(out, i, poisson(y[i], eta[i] - logarithms[i], means[i], means[i] - y[i]))
        if largest(count, y) > LARGE:
            for i in range(count):
                if y[i] > LARGE:
                    excess = eta[i] - logarithms[i]
                    put(out, i, poisson(y[i], excess, means[i], y[i] * expm1(excess)))

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        return self.at(y - u, eta).value

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(-INFINITY, y)

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        mean = mean_target(rows, k)
        return log(mean if mean > 0 else 1e-20) - log_mean_exp(rows, k, 1, NULL)


FAMILY = Poisson()
