"""Half the unit deviance of counts whose variance is mu + dispersion mu^2, where mu = exp(eta).

It is the binomial's for y hits and 1 / dispersion misses, at the odds dispersion * mu.
"""

from libc.math cimport log

from riata._families.deviance cimport log_mean_exp, trials_at, trials_at_each, trials_gap
from riata._families.family cimport AT_ONCE, Family, Interval, Local, Locals, Rows

import numpy as np
import scipy  # which loads `optimize` and `special` on first use

from riata._families import poisson

NEGLIGIBLE = 1e-200  # a dispersion that no y can tell from 0
SLIGHT = 1e-3        # of the largest count's variance, under which an estimated excess is none
LARGEST = 1e4        # estimate


cdef class NegativeBinomial(Family):
    def __cinit__(self):
        self.parameter_name = "dispersion"
        self.has_log_link = self.is_likelihood = self.is_exponential = True

    def check_parameter(self, values):
        if values.min() < 0:
            raise ValueError("dispersion must not be negative")

    def with_parameter(self, double dispersion):
        return poisson.FAMILY if dispersion < NEGLIGIBLE else NegativeBinomial(dispersion)

    def estimate_parameter(self, y, eta, weights, double used):
        """Maximum likelihood, with Cox and Reid's (1987) adjustment for the fitted coefficients.

        That takes the determinant of their information to scale as the mean curvature does.
        """
        counts, of_row = np.unique(y, return_inverse=True)
        shares, counts = np.bincount(of_row, weights)[counts > 0], counts[counts > 0]

        def misfit(log_dispersion):
            size, z = np.exp(-log_dispersion), eta + log_dispersion
            lift = np.log1p(np.exp(-np.abs(z)))
            hit, miss = np.minimum(z, 0) - lift, np.minimum(-z, 0) - lift  # log chances
            likelihood = weights @ (y * hit + size * miss)
            likelihood -= shares @ scipy.special.betaln(counts, size)
            return used / 2 * np.log(size * weights @ np.exp(hit)) - likelihood

        ends = np.log([SLIGHT / max(y.max(), 1), LARGEST])
        best = scipy.optimize.minimize_scalar(misfit, bounds=ends, options={"xatol": 1e-3}).x
        return np.exp(best) if len(counts) and best > ends[0] + 1 else 0.0

    def check(self, target):
        if target.min() < 0:
            raise ValueError("y must not be negative for loss='negative_binomial'")

    def typical_curvature(self, double mean):
        return mean / (1 + self.parameter * mean)

    cdef Local at(self, double y, double eta) noexcept nogil:
        return trials_at(y, 1 / self.parameter, eta + log(self.parameter))

    cdef void at_each(
        self, Py_ssize_t count, const double* y, const double* eta, Locals* out,
    ) noexcept nogil:
        cdef double misses[AT_ONCE]
        cdef double log_odds[AT_ONCE]
        size, shift = 1 / self.parameter, log(self.parameter)
        for i in range(count):
            misses[i], log_odds[i] = size, eta[i] + shift
        trials_at_each(count, y, misses, log_odds, out)

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        return trials_gap(y, 1 / self.parameter, eta + log(self.parameter), u)

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(-1 / self.parameter, y)

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        """The Poisson loss's."""
        y = rows.target + k * rows.count
        return log_mean_exp(rows, k, 0, y) - log_mean_exp(rows, k, 1, NULL)


FAMILY = NegativeBinomial()
