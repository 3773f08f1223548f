"""Huber's loss (1964): (y - eta)^2 / 2 within delta of y, and linear beyond."""

from libc.math cimport INFINITY, copysign, fabs

from riata._families.family cimport Family, Interval, Local, Rows


cdef class Huber(Family):
    def __cinit__(self):
        self.parameter_name = "huber_delta"
        self.is_robust = self.is_likelihood = self.has_free_scale = True

    def check_parameter(self, values):
        if values.min() <= 0:
            raise ValueError("huber_delta must be greater than 0")

    cdef Local at(self, double y, double eta) noexcept nogil:
        r, delta = y - eta, self.parameter
        if fabs(r) <= delta:
            return Local(r * r / 2, r, 1)
        return Local(delta * (fabs(r) - delta / 2), copysign(delta, r), 0)

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        r, delta = y - eta, self.parameter
        clipped = min(max(r, -delta), delta)
        return (clipped - u) * ((clipped - u) / 2 + r - clipped)

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(-self.parameter, self.parameter)

    cdef void diagonal(self, Rows rows, double damping, double* out) noexcept nogil:
        # At full damping these are the weights of reweighted least squares, which never overshoots.
        for at in range(rows.outputs * rows.count):
            r = rows.target[at] - rows.eta[at]
            out[at] = rows.curvature[at]
            if fabs(r) > self.parameter:
                out[at] += damping * rows.residual[at] / r

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        """Bisect on the sum of the residuals: Newton's method needs some rows within delta."""
        cdef double low = INFINITY, high = -INFINITY
        y, offset = rows.target + k * rows.count, rows.eta + k * rows.count
        for i in range(rows.count):
            if rows.weights[i] > 0:
                low, high = min(low, y[i] - offset[i]), max(high, y[i] - offset[i])
        middle = (low + high) / 2
        while high - low > 1e-3 * self.parameter and low < middle < high:
            total = 0.0
            for i in range(rows.count):
                total += rows.weights[i] * self.at(y[i], offset[i] + middle).residual
            low, high = (middle, high) if total > 0 else (low, middle)
            middle = (low + high) / 2
        return middle


FAMILY = Huber()
