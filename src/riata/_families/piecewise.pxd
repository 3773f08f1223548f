from riata._families.family cimport Family


cdef class PiecewiseLinear(Family):
    cdef double kink(self, double y) noexcept nogil
