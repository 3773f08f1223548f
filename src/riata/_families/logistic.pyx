"""The logistic loss, log(1 + exp(-t eta)), where t = 2 y - 1 and y is 0 or 1."""

from libc.math cimport exp, fabs, log

from riata._families.family cimport (
    AT_ONCE, Family, Interval, Local, Locals, Rows, log_one_plus, mean_eta, mean_target, put,
    x_log_x,
)
from riata._kernels.simd cimport kernels


cdef inline Local logistic(double y, double eta, double small, double logarithm) noexcept nogil:
    """Given small = exp(-|eta|), and log(1 + small)."""
    margin, likelier = (2 * y - 1) * eta, 1 / (1 + small)
    wrong = (small if margin > 0 else 1) * likelier
    value = log_one_plus(small, logarithm) + max(-margin, 0.0)
    return Local(value, (2 * y - 1) * wrong, small * likelier * likelier)


cdef class Logistic(Family):
    gives_intervals = True

    def __cinit__(self):
        self.is_classifier = self.is_likelihood = self.is_exponential = True
        self.multiclass_name = "multinomial"

    def typical_curvature(self, double mean):
        return mean * (1 - mean)

    cdef Local at(self, double y, double eta) noexcept nogil:
        small = exp(-fabs(eta))
        return logistic(y, eta, small, log(1 + small))

    cdef void at_each(
        self, Py_ssize_t count, const double* y, const double* eta, Locals* out,
    ) noexcept nogil:
        cdef double small[AT_ONCE]
        cdef double logarithms[AT_ONCE]
        for i in range(count):
            small[i] = -fabs(eta[i])
        kernels.exp(count, small)
        for i in range(count):
            logarithms[i] = 1 + small[i]
        kernels.log(count, logarithms)
        for i in range(count):
            put(out, i, logistic(y[i], eta[i], small[i], logarithms[i]))

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        margin, wrong = (2 * y - 1) * eta, (2 * y - 1) * u
        return self.at(y, eta).value + wrong * margin + x_log_x(wrong) + x_log_x(1 - wrong)

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(y - 1, y)

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        share = mean_target(rows, k) + 1e-20
        return log(share / max(1 - share, 1e-20)) - mean_eta(rows, k)


FAMILY = Logistic()
