"""The check loss of Koenker and Bassett (1978): max(t r, (t - 1) r), where r = y - eta."""

from riata._families.family cimport Interval
from riata._families.piecewise cimport PiecewiseLinear


cdef class Quantile(PiecewiseLinear):
    def __cinit__(self):
        self.parameter_name = "quantile"

    def check_parameter(self, values):
        if values.min() <= 0 or values.max() >= 1:
            raise ValueError("quantile must be greater than 0 and less than 1")

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(self.parameter - 1, self.parameter)


FAMILY = Quantile(0.5)
