"""An approximate inverse of the Hessian, with the intercepts eliminated.

It starts as the diagonal that the columns' variances suggest. For dense rows it can become the
Cholesky factor of the Hessian of a sample of them, drawn in proportion to their curvature, and
summed in float32 (Byrd, Chin, Neveitt and Nocedal, 2011). Outputs do not interact.
"""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from riata._kernels.blas cimport potrf, single_syrk, trsv, trtri
from riata._kernels.memory cimport copy, reserve
from riata._kernels.simd cimport dot
from riata._kernels.summation cimport total_of

cdef enum:
    BAND = 256  # rows that are multiplied at once
    LARGEST_FACTORS = 1 << 25  # entries, for all outputs

cdef double ROWS_PER_FEATURE = 8  # in a sample, at least
cdef double PRODUCTS_PER_READ = 24  # float32 multiply-adds in syrk, in the time to read an entry
cdef double SHRINKAGE = 0.1  # the share of a column's variance that a sample is taken to have seen
cdef double JITTER = 2e-6    # which covers the rounding of float32


cdef class Preconditioner(Workspace):
    def __init__(self, Predictor predictor, Penalty penalty):
        self.predictor, self.penalty = predictor, penalty
        self.moments, design = predictor.working_set.moments, predictor.working_set.design
        n, p = design.n_rows, design.n_columns
        fits = p * p * penalty.outputs <= LARGEST_FACTORS
        if fits and design.has_dense_rows and design.in_memory:
            self.reader = RowReader(design.by_rows())
        # A larger sample is taken if it costs less than an iteration.
        affordable = 4 * PRODUCTS_PER_READ * n / p / sqrt(penalty.outputs)
        self.n_sampled = min(n, <Py_ssize_t>max(ROWS_PER_FEATURE * p, min(affordable, n / 4)))

    cdef int measure(self) except -1 nogil:
        """Set the diagonal for the rows' curvatures and the penalty as they are now."""
        n, q = self.predictor.rows.count, self.penalty.outputs
        reserve(self, &self.weights, n * q)
        reserve(self, &self.totals, q)
        reserve(self, &self.inverse, self.penalty.size)
        self.predictor.family.diagonal(self.predictor.rows, 0.1, self.weights)
        for k in range(q):
            self.totals[k] = total_of(n, self.weights + k * n)
        for j in range(self.penalty.n_features):
            variance = self.moments.reach[j] * self.moments.reach[j]
            for k in range(q):
                c = j * q + k
                diagonal = self.totals[k] * variance + self.penalty.l2[c]
                self.inverse[c] = 1 / diagonal if variance > 0 and diagonal > 0 else 0
        if self.penalty.lower_bounds:
            for c in range(self.penalty.size):
                self.inverse[c] *= self.penalty.lower[c] < self.penalty.upper[c]
        return 0

    cdef double factor_cost(self) noexcept nogil:
        """Of `sample` and `factorise`, in the time to read an entry of X."""
        if self.reader is None:
            return INFINITY
        p = <double>self.penalty.n_features
        each_row = 4 * p + p * p / 2 / PRODUCTS_PER_READ
        return self.penalty.outputs * self.n_sampled * each_row + self.refactor_cost()

    cdef double refactor_cost(self) noexcept nogil:
        """Of `factorise` alone."""
        p = <double>self.penalty.n_features
        return self.penalty.outputs * 0.7 * p * p * p / PRODUCTS_PER_READ

    cdef int sample(self) except -1 nogil:
        p, q = self.penalty.n_features, self.penalty.outputs
        self.measure()
        reserve(self, &self.units, p)
        reserve(self, &self.vector, p)
        reserve(self, &self.band, BAND * (p + 1))
        reserve(self, &self.grams, q * (p + 1) * (p + 1))
        memset(self.grams, 0, q * (p + 1) * (p + 1) * sizeof(float))
        for j in range(p):
            self.units[j] = 1 / self.moments.reach[j] if self.moments.reach[j] > 0 else 0
        for k in range(q):
            if self.totals[k] > 0:
                sum_rows(self, k, self.grams + k * (p + 1) * (p + 1))
        self.sampled_total = total_of(q, self.totals)
        return self.factorise()

    cdef int factorise(self) except -1 nogil:
        """From the last sample, which is scaled to the curvature that `measure` has last found."""
        p, q = self.penalty.n_features, self.penalty.outputs
        reserve(self, &self.factors, q * p * p)
        for k in range(q):
            gram, factor = self.grams + k * (p + 1) * (p + 1), self.factors + k * p * p
            jitter = JITTER
            while True:
                self.predictor.working_set.batch.runner.poll()
                fill_hessian(self, k, gram, jitter, factor)
                if potrf(p, factor, p) or jitter > 1:
                    break
                jitter *= 30
        self.is_factored = True
        return 0

    cdef double trace(self) except -1 nogil:
        """trace H (H + P)^-1, from a new sample if the curvature has changed much."""
        cdef double total = 0
        p, q = self.penalty.n_features, self.penalty.outputs
        self.measure()
        if not (self.is_factored and 0.8 < total_of(q, self.totals) / self.sampled_total < 1.25):
            self.sample()
        reserve(self, &self.vector, p * p)
        for k in range(q):
            copy(p * p, self.factors + k * p * p, self.vector)
            trtri(p, self.vector, p)
            for j in range(p):
                column, c = self.vector + j * (p + 1), j * q + k
                bend = self.penalty.l2[c] * self.units[j] * self.units[j]
                total += 1 - bend * dot(p - j, column, column) if self.inverse[c] > 0 else 0
        return max(total, 0.0)

    cdef void apply(self, double* vector) noexcept nogil:
        p, q = self.penalty.n_features, self.penalty.outputs
        if not self.is_factored:
            for c in range(p * q):
                vector[c] *= self.inverse[c]
            return
        for k in range(q):
            for j in range(p):
                self.vector[j] = vector[j * q + k] * self.units[j]
            trsv("N", p, self.factors + k * p * p, p, self.vector)
            trsv("T", p, self.factors + k * p * p, p, self.vector)
            for j in range(p):
                c = j * q + k
                vector[c] = self.vector[j] * self.units[j] if self.inverse[c] > 0 else 0


cdef int sum_rows(Preconditioner owner, Py_ssize_t k, float* gram) except -1 nogil:
    """The sample's mean of x x', for rows x that end in a 1. It is a systematic sample."""
    cdef Py_ssize_t count = 0
    cdef double due = 0.5
    n, p = owner.predictor.rows.count, owner.penalty.n_features
    means, units, weights = owner.moments.mean, owner.units, owner.weights + k * n
    centring = <double>owner.moments.centred
    least = owner.totals[k] / owner.n_sampled if owner.n_sampled < n else 1e-12 * owner.totals[k]
    for i in range(n):
        due += min(weights[i] / least, 1.0)
        if due >= 1:
            root, x = sqrt(max(weights[i], least) / owner.totals[k]), owner.reader.row(i).value
            row = owner.band + count * (p + 1)
            for j in range(p):
                row[j] = <float>((x[j] - centring * means[j]) * (root * units[j]))
            row[p], count, due = <float>(root * centring), count + 1, due - 1
        if count == BAND or (count > 0 and i == n - 1):
            owner.predictor.working_set.batch.runner.poll()
            single_syrk("N", p + 1, count, owner.band, p + 1, 1, gram, p + 1)
            count = 0
    return 0


cdef void fill_hessian(
    Preconditioner owner, Py_ssize_t k, const float* gram, double jitter, double* out,
) noexcept nogil:
    """The lower triangle, centred on the sample's own means, for the columns times their units."""
    cdef bint is_live
    p, q = owner.penalty.n_features, owner.penalty.outputs
    total, means, weight = owner.totals[k], owner.vector, gram[p * (p + 2)]
    for j in range(p):
        is_live = owner.inverse[j * q + k] > 0 and weight > 0
        means[j] = gram[j * (p + 1) + p] / sqrt(weight) if is_live else 0
    least = SHRINKAGE if owner.n_sampled < owner.predictor.rows.count else 0
    for j in range(p):
        column, c = out + j * p, j * q + k
        for i in range(j, p):
            column[i] = total * (gram[j * (p + 1) + i] - means[i] * means[j])
        if owner.inverse[c] > 0:
            column[j] = max(column[j], least * total) + jitter * total * gram[j * (p + 2)]
            column[j] += owner.penalty.l2[c] * owner.units[j] * owner.units[j]
        else:
            column[j] = 1e30 * (total + 1)  # so that a held coordinate affects no other
