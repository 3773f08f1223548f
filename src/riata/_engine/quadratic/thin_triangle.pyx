"""The Gram matrix of tall dense columns, from the few rows that hold most of its weight.

Near the optimum of a loss with a kink, only the rows beside the kink have curvature. The weights of
the others just keep steps short, which a sample of them does as well. The slope is still exact.
"""

from libc.math cimport INFINITY

from riata._design.columns cimport Columns
from riata._engine.quadratic.hessian cimport ColumnHessian
from riata._engine.quadratic.triangle cimport set_row
from riata._kernels.memory cimport Vector, reserve

cdef enum:
    LEAST_SIZE = 24  # of a working set, whose Gram matrix costs more than to copy rows

cdef double SAMPLE = 4       # rows that are drawn for each column
cdef double MOST_KEPT = 0.6  # of the rows, for the copy to pay
cdef double COPY_COST = 3    # of one entry, in multiply-adds


cdef class ThinTriangle(TriangleHessian):
    """Unless `columns` has the `thinned` weights, it is their plain Gram matrix."""

    def __init__(self, ColumnHessian columns):
        TriangleHessian.__init__(self, columns)
        self.sums = GramSums(Columns(0, False), columns.working_set.batch.runner)

    cdef bint thin(self, const double* weights, const double* curvature) except -1 nogil:
        """Set `thinned`, if that pays. A row that has no `curvature` is kept with a chance in
        proportion to its weight, by systematic sampling, and stands for those that are not.
        """
        n, size = self.columns.n_rows, self.columns.working_set.size
        if self.outputs > 1 or size < LEAST_SIZE or SAMPLE * size > MOST_KEPT * n:
            return False
        if self.columns.working_set.columns is None or self.columns.working_set.columns.sparse:
            return False
        reserve(self, &self.thinned, n)
        reserve(self, &self.compact, n)
        reserve(self, &self.kept, n)
        cdef double quota = INFINITY
        for _ in range(3):  # a row that outweighs the quota needs no place in the sample
            quota = mass_under(n, weights, curvature, quota) / (SAMPLE * size)
        mass, self.n_kept = quota / 2, 0
        for i in range(n):
            weight = weights[i]
            if curvature[i] == 0 and weight < quota:
                mass += weight
                weight = quota if mass >= quota else 0
                mass -= weight
            self.thinned[i] = self.compact[self.n_kept] = weight
            self.kept[self.n_kept] = i
            self.n_kept += weight > 0
        return self.n_kept <= MOST_KEPT * n

    cdef double cost_to_catch_up(self) noexcept nogil:
        cost = TriangleHessian.cost_to_catch_up(self)
        if self.columns.weights != self.thinned:
            return cost
        return self.n_kept * (cost / self.columns.n_rows + COPY_COST * self.columns.size)

    cdef int fill(self, Py_ssize_t first) except -1 nogil:
        cdef const double* weights = self.compact
        cdef Vector sums
        if self.columns.weights != self.thinned:
            return TriangleHessian.fill(self, first)
        copy_rows(self, self.columns.working_set.columns, self.sums.columns)
        self.sums.begin(first, 1, &weights)
        for slot in range(first, self.size):
            self.sums.next_row(slot, &sums)
            set_row(self, slot, 0, sums)
        return 0


cdef double mass_under(
    Py_ssize_t count, const double* weights, const double* curvature, double limit,
) noexcept nogil:
    cdef double total = 0
    for i in range(count):
        total += weights[i] if curvature[i] == 0 and weights[i] < limit else 0
    return total


cdef int copy_rows(ThinTriangle gram, Columns source, Columns target) except -1 nogil:
    target.n_rows, target.count = gram.n_kept, 0
    for j in range(gram.size):
        target.append(gram.n_kept, 0)
        x, out = source.values + source.start[j], target.values + target.start[j]
        for i in range(gram.n_kept):
            out[i] = x[gram.kept[i]]
    return 0
