"""The gamma loss, y / mu - 1 - log(y / mu), where mu = exp(eta)."""

from libc.math cimport INFINITY, exp, log

from riata._families.deviance cimport log_mean_exp, past_one, past_tangent, take_logarithms
from riata._families.family cimport AT_ONCE, Family, Interval, Local, Locals, Rows, put, x_log_x
from riata._kernels.simd cimport kernels


cdef inline Local gamma(double log_ratio, double ratio) noexcept nogil:
    """Given ratio = y / mu, and its logarithm."""
    return Local(past_tangent(log_ratio, ratio), past_one(log_ratio, ratio), ratio)


cdef class Gamma(Family):
    def __cinit__(self):
        self.has_log_link = self.is_likelihood = self.has_free_scale = self.is_exponential = True

    def check(self, target):
        if target.min() <= 0:
            raise ValueError(
                "y must be greater than 0 for the gamma loss: "
                "loss='tweedie' takes zeros, with a power under 2"
            )

    cdef Local at(self, double y, double eta) noexcept nogil:
        log_ratio = log(y) - eta
        return gamma(log_ratio, exp(log_ratio))

    cdef void at_each(
        self, Py_ssize_t count, const double* y, const double* eta, Locals* out,
    ) noexcept nogil:
        cdef double log_y[AT_ONCE]
        cdef double ratios[AT_ONCE]
        take_logarithms(count, y, log_y)
        for i in range(count):
            ratios[i] = log_y[i] - eta[i]
        kernels.exp(count, ratios)
        for i in range(count):
            put(out, i, gamma(log_y[i] - eta[i], ratios[i]))

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        # The conjugate is loss*(-u) = (1 + u) log(1 + u) - u - u log(y).
        log_ratio = log(y) - eta
        return exp(log_ratio) - (1 + u) * (1 + log_ratio) + x_log_x(1 + u)

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(-1, INFINITY)

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        return log_mean_exp(rows, k, -1, rows.target + k * rows.count)


FAMILY = Gamma()
