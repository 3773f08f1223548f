"""Weighted column means and standard deviations, and the check of X's values that comes free."""

from libc.math cimport hypot, sqrt
from libc.stdint cimport int32_t
from numpy cimport NPY_FLOAT64

from riata._design.columns cimport Columns
from riata._design.dense cimport DenseDesign
from riata._design.design cimport SUMS
from riata._kernels.memory cimport address, clear, extend, reserve, to_array
from riata._kernels.runner cimport Runner
from riata._design.sparse cimport SparseDesign

cdef extern from * nogil:
    """
    #define publish(flag) __atomic_store_n(flag, 1, __ATOMIC_RELEASE)
    #define is_published(flag) __atomic_load_n(flag, __ATOMIC_ACQUIRE)
    """
    void publish(bint* flag)
    bint is_published(bint* flag)

# A variance under this share of the mean square has lost too many digits, and is computed again.
cdef double CANCELLATION = 1e-3
LEAST_VARIANCE = CANCELLATION
# A scan's rounding error per unit of a column's mean, over the least remainder in screening.
cdef double MEAN_ROUNDING = 1e-8
cdef double SMALLEST_VARIANCE = 1e-305, LARGEST_VARIANCE = 1e305


class ColumnError(ValueError):
    """Column `args[0]` holds NaN or infinity, or values whose squares leave float64's range."""


cdef class Moments(Workspace):
    """Of `design` under `weights`, which sum to 1. `centred` says that there is an intercept."""

    def __init__(self, Design design, weights, bint centred):
        self.design, self.owner, self.centred = design, weights, centred
        self.weights = <double*>address(weights)
        self.uniform = is_uniform(design.n_rows, self.weights)

    cdef int measure(self, const double* target, double* scores, Batch batch) except -1 nogil:
        """One pass, which also gives scores = X' target. If centred, `target` sums to 0."""
        p = self.design.n_columns
        reserve(self, &self.mean, p)
        reserve(self, &self.deviation, p)
        sum_columns(self.design, self.weights, target, self.mean, scores, self.deviation, batch)
        cdef Py_ssize_t n_offset = 0
        for j in range(p):
            square = self.deviation[j]
            variance = square - self.mean[j] * self.mean[j]
            if variance > CANCELLATION * square and (
                SMALLEST_VARIANCE < variance < LARGEST_VARIANCE
            ):
                self.deviation[j] = sqrt(variance)
            elif square != 0 or self.mean[j] != 0 or scores[j] != 0:
                self.deviation[j], n_offset = -1, n_offset + 1
        if n_offset:
            measure_offset_columns(self, target, scores, batch)
        set_reach(self, n_offset > 0)
        publish(&self.measured)
        return 0

    def is_ready(self):
        """Whether they are measured, and so safe to read in a thread that did not measure them."""
        return is_published(&self.measured)

    def arrays(self, Runner runner=None):
        """The means and the standard deviations (ddof 0), exactly 0 for a constant column."""
        cdef Batch batch = Batch(runner or Runner())
        cdef double* unused = NULL
        n, p = self.design.n_rows, self.design.n_columns
        if not self.measured:
            extend(batch, &unused, 0, n + p)
            with nogil:
                self.measure(unused, unused + n, batch)
        return to_array(self.mean, p, NPY_FLOAT64), to_array(self.deviation, p, NPY_FLOAT64)

    def shifts(self, Runner runner):
        """What to take off each column when it is copied: its mean, if that is large."""
        shifts, _ = self.arrays(runner)
        values = <double*>address(shifts)
        for j in range(self.design.n_columns):
            values[j] = shift(self, j)
        return shifts


cdef int set_reach(Moments moments, bint has_offsets) except -1 nogil:
    if moments.centred and not has_offsets:
        moments.reach = moments.deviation
        return 0
    share = MEAN_ROUNDING if moments.centred else 1
    reserve(moments, &moments.reach, moments.design.n_columns)
    for j in range(moments.design.n_columns):
        mean, deviation = share * moments.mean[j], moments.deviation[j]
        if deviation == 0:  # beside an intercept, a constant column can never enter
            moments.reach[j] = 0 if moments.centred else fabs(mean)
        else:
            moments.reach[j] = hypot(deviation, mean)
    return 0


cdef int sum_columns(
    Design design, const double* weights, const double* target, double* sums, double* scores,
    double* squares, Batch batch,
) except -1 nogil:
    batch.add(weights, 1, sums, 1)
    batch.add(target, 1, scores, 1)
    batch.add(weights, 1, squares, 1)
    return design.apply(SUMS, batch)


cdef int measure_offset_columns(
    Moments moments, const double* target, double* scores, Batch batch,
) except -1 with gil:
    """Measure again, from copies, the columns that are marked by a deviation of -1."""
    cdef Design design = moments.design, view = empty_view(design)
    cdef Columns columns = Columns(design.n_rows, design.sparse)
    cdef int32_t* features = NULL
    cdef double* sums = NULL
    cdef Py_ssize_t count = 0, most = max(1, <Py_ssize_t>(design.gather_entries / design.n_rows))
    reserve(columns, &features, most)
    reserve(columns, &sums, 4 * most)
    with nogil:
        for j in range(design.n_columns):
            if moments.deviation[j] < 0:
                features[count], count = j, count + 1
            if count == most or (count and j == design.n_columns - 1):
                measure_copies(moments, count, features, target, scores, sums, columns, view, batch)
                count = 0
    return 0


cdef int measure_copies(
    Moments moments, Py_ssize_t count, const int32_t* features, const double* target,
    double* scores, double* shifts, Columns columns, Design view, Batch batch,
) except -1 nogil:
    # Less its value in one row, a column has lost its large mean, and a constant one is exactly 0.
    n, anchor = columns.n_rows, heaviest_row(columns.n_rows, moments.weights)
    sums, products, squares = shifts + count, shifts + 2 * count, shifts + 3 * count
    clear(count, shifts)
    columns.count, columns.all_rows = 0, True
    moments.design.gather(count, features, shifts, columns, batch.runner)
    for k in range(count):
        values = columns.values + k * n
        shifts[k] = values[anchor]
        for i in range(n):
            values[i] -= shifts[k]
    view.view(columns, 0)
    sum_columns(view, moments.weights, target, sums, products, squares, batch)
    for k in range(count):
        variance = squares[k] - sums[k] * sums[k]
        check_variance(features[k], variance, sums[k] != 0 or products[k] != 0)
        moments.mean[features[k]] = shifts[k] + sums[k]
        moments.deviation[features[k]] = sqrt(variance)
        if moments.centred:
            scores[features[k]] = products[k]
        else:
            check_variance(features[k], variance + shifts[k] * shifts[k], shifts[k] != 0)
    return 0


cdef int check_variance(Py_ssize_t j, double variance, bint varies) except -1 nogil:
    if not (SMALLEST_VARIANCE if varies else 0) <= variance < LARGEST_VARIANCE:
        refuse_column(j)
    return 0


cdef int refuse_column(Py_ssize_t j) except -1 with gil:
    raise ColumnError(j)


cdef Design empty_view(Design design):
    """A design that can view columns gathered from `design`."""
    return SparseDesign() if design.sparse else DenseDesign()


cdef bint is_uniform(Py_ssize_t n, const double* weights) noexcept nogil:
    for i in range(1, n):
        if weights[i] != weights[0]:
            return False
    return True


cdef Py_ssize_t heaviest_row(Py_ssize_t n, const double* weights) noexcept nogil:
    cdef Py_ssize_t row = 0
    for i in range(1, n):
        if weights[i] > weights[row]:
            row = i
    return row
