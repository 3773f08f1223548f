"""The binomial loss, y log(y / q) + (1 - y) log((1 - y) / (1 - q)), where q = expit(eta)."""

from libc.math cimport log

from riata._families.deviance cimport trials_at, trials_at_each, trials_gap
from riata._families.family cimport (
    AT_ONCE, Family, Interval, Local, Locals, Rows, mean_eta, mean_target,
)

import numpy as np


cdef class Binomial(Family):
    def __cinit__(self):
        self.is_likelihood = self.is_exponential = True

    @property
    def asymptotes(self):
        return 0, 1

    def check(self, target):
        if target.min() < 0 or target.max() > 1:
            raise ValueError(
                "y must be in [0, 1] for loss='binomial': divide the successes by the trials, "
                "and give the trials as sample_weight"
            )

    def typical_curvature(self, double mean):
        return mean * (1 - mean)

    def predict(self, eta, classes):
        return np.exp(-np.logaddexp(0, -eta))

    def probabilities(self, eta):
        return self.predict(np.stack([-eta, eta], axis=-1), None)

    cdef Local at(self, double y, double eta) noexcept nogil:
        return trials_at(y, 1 - y, eta)

    cdef void at_each(
        self, Py_ssize_t count, const double* y, const double* eta, Locals* out,
    ) noexcept nogil:
        cdef double misses[AT_ONCE]
        for i in range(count):
            misses[i] = 1 - y[i]
        trials_at_each(count, y, misses, eta, out)

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        return trials_gap(y, 1 - y, eta, u)

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(y - 1, y)

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        mean = mean_target(rows, k)
        return log((mean if mean > 0 else 1e-20) / max(1 - mean, 1e-20)) - mean_eta(rows, k)


FAMILY = Binomial()
