"""The Gram matrix X' H X of a loss that couples rows, from products of its Hessian with columns."""

from riata._design.columns cimport column
from riata._design.design cimport SCAN
from riata._engine.quadratic.hessian cimport ColumnHessian
from riata._engine.quadratic.triangle cimport row
from riata._kernels.memory cimport copy, pieces, reserve
from riata._kernels.simd cimport SWEEP_LANES, line_axpy
from riata._kernels.summation cimport total_of

cdef double CURVE_COST = 30  # of one row, in multiply-adds
cdef double LEAST_SHARE = 1e-12  # of the rows' own curvature, that is left where the loss is flat


cdef class CoupledTriangle(TriangleHessian):
    """Unless it `is_exact`, it is the plain Gram matrix of `columns`, which omits the coupling.

    The exact one overwrites their diagonal, so they must then not serve as a Hessian themselves.
    """

    def __init__(self, ColumnHessian columns, Family family):
        TriangleHessian.__init__(self, columns)
        self.family = family

    cdef int move_to(self, Rows rows, const double* weights) except -1 nogil:
        """Take the Hessian at `rows`, whose curvatures the columns have raised to `weights`."""
        n = rows.count
        reserve(self, &self.floor, 3 * n)
        self.point = rows
        self.point.residual, self.point.curvature = self.floor + n, self.floor + 2 * n
        self.family.evaluate(self.point)
        for i in range(n):
            self.floor[i] = max(weights[i] - self.point.curvature[i], LEAST_SHARE * weights[i])
        return 0

    cdef double exact_cost(self, Py_ssize_t first) noexcept nogil:
        """Of the rows from `first` on, for all of the working set."""
        scan = self.columns.working_set.matrix.entries
        scan *= (1.5 if self.columns.working_set.matrix.sparse else 0.4) / (1 if first else 2)
        return (self.columns.working_set.size - first) * (CURVE_COST * self.columns.n_rows + scan)

    cdef double cost_to_catch_up(self) noexcept nogil:
        if self.is_exact:
            return self.exact_cost(self.size)
        return TriangleHessian.cost_to_catch_up(self)

    cdef int fill(self, Py_ssize_t first) except -1 nogil:
        if not self.is_exact:
            return TriangleHessian.fill(self, first)
        reserve(self, &self.vectors, (SWEEP_LANES + 1) * self.columns.n_rows)
        reserve(self, &self.products, SWEEP_LANES * self.size)
        for piece in range(pieces(self.size - first, SWEEP_LANES)):
            start = first + piece * SWEEP_LANES
            fill_some(self, start, min(self.size - start, SWEEP_LANES), 0 if first else start)
        return 0


cdef int fill_some(
    CoupledTriangle gram, Py_ssize_t start, Py_ssize_t count, Py_ssize_t first_other,
) except -1 nogil:
    """The entries of `count` slots with all from `first_other` on, in one pass over those."""
    cdef double sums[SWEEP_LANES]
    cdef bint is_live
    n, means, diagonal = gram.columns.n_rows, gram.columns.means, gram.diagonal
    gram.columns.working_set.batch.runner.poll()
    for k in range(count):
        sums[k] = curve_column(gram, start + k, gram.vectors + (k + 1) * n)
        out = gram.products + k * gram.size + first_other
        gram.columns.working_set.batch.add(gram.vectors + (k + 1) * n, 1, out, 1)
    gram.columns.working_set.matrix.view(gram.columns.working_set.columns, first_other)
    gram.columns.working_set.matrix.apply(SCAN, gram.columns.working_set.batch)
    gram.columns.working_set.matrix.view(gram.columns.working_set.columns, 0)
    for k in range(count):
        slot, out = start + k, gram.products + k * gram.size
        for other in range(first_other, gram.size):
            entry = out[other] - means[other] * sums[k]
            is_live = diagonal[slot] > 0 and diagonal[other] > 0  # a constant column has only zeros
            row(gram, max(slot, other), 0)[min(slot, other)] = entry if is_live else 0
        own = row(gram, slot, 0) + slot
        own[0] = max(own[0], LEAST_SHARE * diagonal[slot])
        diagonal[slot] = gram.columns.diagonal[slot] = own[0]
    return 0


cdef double curve_column(CoupledTriangle gram, Py_ssize_t slot, double* out) noexcept nogil:
    """out = H times the centred column. Returns its sum."""
    n, centred = gram.columns.n_rows, gram.vectors
    mean, floor = gram.columns.means[slot], gram.floor
    for i in range(n):
        centred[i] = -mean
    line_axpy(column(gram.columns.working_set.columns, slot), 1, NULL, centred)
    copy(n, centred, out)
    gram.family.curve(gram.point, out)
    for i in range(n):
        out[i] += floor[i] * centred[i]
    return total_of(n, out)
