"""The squared loss, (y - eta)^2 / 2."""

from libc.math cimport INFINITY

from riata._families.family cimport (
    Family, Interval, Local, Locals, Rows, mean_eta, mean_target, put,
)


cdef class Squared(Family):
    gives_intervals = True

    def __cinit__(self):
        self.is_quadratic = self.is_likelihood = self.has_free_scale = True

    cdef Local at(self, double y, double eta) noexcept nogil:
        return Local((y - eta) * (y - eta) / 2, y - eta, 1)

    cdef void at_each(
        self, Py_ssize_t count, const double* y, const double* eta, Locals* out,
    ) noexcept nogil:
        for i in range(count):
            put(out, i, Squared.at(self, y[i], eta[i]))

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        return (y - eta - u) * (y - eta - u) / 2

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(-INFINITY, INFINITY)

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        return mean_target(rows, k) - mean_eta(rows, k)


FAMILY = Squared()
