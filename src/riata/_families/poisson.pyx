"""The Poisson loss, mu - y - y log(mu / y), where mu = exp(eta)."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, exp, expm1, log

from riata._families.family cimport AT_ONCE, Family, Interval, Local, Locals, Rows, mean_target, put
from riata._kernels.simd cimport kernels


cdef inline Local poisson(double y, double eta, double mean, double log_y) noexcept nogil:
    """Given mean = exp(eta), and log(y) if y > 0."""
    excess = eta - log_y
    rise = y * expm1(excess) if y > 16 else mean - y  # slower, but large counts do not cancel
    value = rise - y * excess if y > 0 else mean  # which rounding can take below zero
    return Local(0 if value < 0 else value, max(y, 0.0) - mean, mean)


cdef class Poisson(Family):
    def __cinit__(self):
        self.has_log_link = self.is_likelihood = self.is_exponential = True

    def check(self, target):
        if target.min() < 0:
            raise ValueError("y must not be negative for loss='poisson'")

    def typical_curvature(self, double mean):
        return mean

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
        mean = mean_target(rows, k)
        return log((mean if mean > 0 else 1e-20) / total) - largest


FAMILY = Poisson()
