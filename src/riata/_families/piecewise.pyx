"""A loss of two straight lines: the largest u r over the u in `dual_domain`, with r = kink - eta.

It has no curvature, and at the kink its residual may be any such u. So a method must keep dual
values of its own: see `_engine/problem/multipliers.pyx`, and `solve_row`.
"""

from libc.math cimport INFINITY, fabs

from riata._families.family cimport DualRow, Local, Rows

cdef double TIE = 1e-12  # the share of the residuals' size within which they sum to zero


cdef class PiecewiseLinear(Family):
    """A subclass defines `dual_domain`, an interval of length 1."""

    @property
    def is_smooth(self):
        return False

    cdef double kink(self, double y) noexcept nogil:
        return y

    cdef Local at(self, double y, double eta) noexcept nogil:
        r, domain = self.kink(y) - eta, self.dual_domain(y)
        u = domain.high if r > 0 else domain.low if r < 0 else 0
        return Local(u * r, u, 0)

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        r, domain = self.kink(y) - eta, self.dual_domain(y)
        return ((domain.high if r > 0 else domain.low) - u) * r

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        """The best one, by bisection among the rows' kinks. Of equally good ones, the middle."""
        cdef double low = -INFINITY, high = INFINITY, pivot = 0, total, size, below, above
        y, offset = rows.target + k * rows.count, rows.eta + k * rows.count
        while low < high:
            total, size, below, above = 0, 0, -INFINITY, INFINITY
            for i in range(rows.count):
                if rows.weights[i] > 0:
                    kink, domain = self.kink(y[i]) - offset[i], self.dual_domain(y[i])
                    term = rows.weights[i] * (domain.high if kink > pivot else domain.low)
                    total, size = total + term, size + fabs(term)
                    above = min(above, kink if kink > pivot else INFINITY)
                    below = max(below, -INFINITY if kink > pivot else kink)
            if fabs(total) <= TIE * size and above - below < INFINITY:
                return (below + above) / 2
            low, high = (above, high) if total > 0 or below == -INFINITY else (low, below)
            pivot = next_pivot(low, high)
        return low

    cdef double solve_row(
        self, DualRow row, const double* eta, double square, double* scratch,
    ) noexcept nogil:
        """The step has a closed form (Hsieh and others, 2008)."""
        cdef double gap = 0
        for k in range(row.outputs):
            r, domain = self.kink(row.y[k]) - eta[k], self.dual_domain(row.y[k])
            gap += self.gap_at(row.y[k], eta[k], row.u[k])
            if r != 0:
                row.u[k] = min(max(row.u[k] + r / square, domain.low), domain.high)
        return gap


cdef inline double next_pivot(double low, double high) noexcept nogil:
    """A point of [low, high). While one end is infinite, it lies further out than the other."""
    if low == -INFINITY:
        return high - 4 * fabs(high) - 1
    if high == INFINITY:
        return low + 4 * fabs(low)
    middle = (low + high) / 2
    return middle if middle < high else low
