"""The hinge loss, max(0, 1 - t eta), where t = 2 y - 1 and y is 0 or 1."""

from riata._families.family cimport Interval
from riata._families.piecewise cimport PiecewiseLinear


cdef class Hinge(PiecewiseLinear):
    def __cinit__(self):
        self.is_classifier = True

    cdef double kink(self, double y) noexcept nogil:
        return 2 * y - 1

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(y - 1, y)


FAMILY = Hinge()
