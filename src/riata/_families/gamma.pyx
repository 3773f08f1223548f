"""The gamma loss, y / mu - 1 - log(y / mu), where mu = exp(eta)."""

from libc.math cimport INFINITY, exp, expm1, fabs, log

from riata._families.family cimport Family, Interval, Local, Rows, x_log_x


cdef class Gamma(Family):
    def __cinit__(self):
        self.has_log_link = self.is_likelihood = self.has_free_scale = self.is_exponential = True

    def check(self, target):
        if target.min() <= 0:
            raise ValueError("y must be greater than 0 for loss='gamma'")

    cdef Local at(self, double y, double eta) noexcept nogil:
        log_ratio = log(y) - eta
        ratio = exp(log_ratio)
        residual = expm1(log_ratio) if fabs(log_ratio) < 0.01 else ratio - 1
        return Local(residual - log_ratio, residual, ratio)

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        # The conjugate is loss*(-u) = (1 + u) log(1 + u) - u - u log(y).
        log_ratio = log(y) - eta
        return exp(log_ratio) - (1 + u) * (1 + log_ratio) + x_log_x(1 + u)

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(-1, INFINITY)

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        """The logarithm of the mean of y / exp(offset), summed so that nothing overflows."""
        cdef double least = INFINITY, total = 0
        y, offset = rows.target + k * rows.count, rows.eta + k * rows.count
        for i in range(rows.count):
            least = min(least, offset[i]) if rows.weights[i] > 0 else least
        for i in range(rows.count):
            total += rows.weights[i] * y[i] * exp(min(least - offset[i], 0.0))
        return log(total) - least


FAMILY = Gamma()
