"""The squared hinge loss, max(0, 1 - t eta)^2, where t = 2 y - 1 and y is 0 or 1."""

from libc.math cimport INFINITY

from riata._families.family cimport Family, Interval, Local


cdef class SquaredHinge(Family):
    def __cinit__(self):
        self.is_classifier = True

    def typical_curvature(self, double mean):
        return 2.0

    cdef Local at(self, double y, double eta) noexcept nogil:
        shortfall = max(1 - (2 * y - 1) * eta, 0.0)
        return Local(shortfall * shortfall, 2 * (2 * y - 1) * shortfall, 2.0 * (shortfall > 0))

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        shortfall, force = 1 - (2 * y - 1) * eta, (2 * y - 1) * u
        miss = max(shortfall, 0.0) - force / 2
        return miss * miss - force * min(shortfall, 0.0)

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(0, INFINITY) if y > 0 else Interval(-INFINITY, 0)


FAMILY = SquaredHinge()
