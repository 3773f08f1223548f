"""An approximate inverse of the Hessian, with the intercepts eliminated.

It starts as the diagonal that the columns' variances suggest. For dense rows it can become the
Cholesky factor of the Hessian of a sample of them, drawn in proportion to their curvature, and
summed in float32 (Byrd, Chin, Neveitt and Nocedal, 2011). Outputs do not interact.

For short sparse rows, such as one-hot ones, the factor covers a block of the commonest features,
which overlap most. The others keep the diagonal.
"""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from riata._kernels.blas cimport potrf, single_syrk, trsv, trtri
from riata._kernels.memory cimport address, clear, copy, reserve
from riata._kernels.simd cimport Line, dot
from riata._kernels.summation cimport total_of

import numpy as np

cdef enum:
    BAND = 256  # rows that are multiplied at once
    LARGEST_FACTORS = 1 << 25  # entries, for all outputs
    LARGEST_BLOCK = 400
    LEAST_BLOCKED = 1 << 17  # entries of a sparse X, under which a block does not repay choosing it

cdef double ROWS_PER_FEATURE = 8  # in a sample, at least
cdef double PRODUCTS_PER_READ = 24  # float32 multiply-adds in syrk, in the time to read an entry
cdef double LEAST_COVERED = 0.85  # the share of a sparse X's entries that a block must hold
cdef double SHRINKAGE = 0.1  # the share of a column's variance that a sample is taken to have seen
cdef double JITTER = 2e-6    # which covers the rounding of float32


cdef class Preconditioner(Workspace):
    def __init__(self, Predictor predictor, Penalty penalty):
        self.predictor, self.penalty = predictor, penalty
        self.moments, design = predictor.working_set.moments, predictor.working_set.design
        n, p = design.n_rows, design.n_columns
        if design.has_dense_rows:
            if design.in_memory and p * p * penalty.outputs <= LARGEST_FACTORS:
                self.reader, self.width = RowReader(design.by_rows()), p
            self.row_cost = 4 * p + p * p / 2.0 / PRODUCTS_PER_READ
            # A larger sample is taken if it costs less than an iteration.
            affordable = 4 * PRODUCTS_PER_READ * n / p / sqrt(penalty.outputs)
        elif design.entries >= LEAST_BLOCKED and n >= p and design.has_row_order:
            choose_block(self, design)
            affordable = design.entries / self.row_cost
        else:
            return
        least = ROWS_PER_FEATURE * self.width
        self.n_sampled = min(n, <Py_ssize_t>max(least, min(affordable, n / 4)))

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
        return self.penalty.outputs * self.n_sampled * self.row_cost + self.refactor_cost()

    cdef double refactor_cost(self) noexcept nogil:
        """Of `factorise` alone."""
        p = <double>self.width
        return self.penalty.outputs * 0.7 * p * p * p / PRODUCTS_PER_READ

    cdef int sample(self) except -1 nogil:
        p, q = self.width, self.penalty.outputs
        self.measure()
        reserve(self, &self.units, p)
        reserve(self, &self.vector, p + 1)
        reserve(self, &self.grams, q * (p + 1) * (p + 1))
        memset(self.grams, 0, q * (p + 1) * (p + 1) * sizeof(float))
        for j in range(p):
            reach = self.moments.reach[feature_at(self, j)]
            self.units[j] = 1 / reach if reach > 0 else 0
        for k in range(q):
            if self.totals[k] > 0:
                sum_rows(self, k, self.grams + k * (p + 1) * (p + 1))
        self.sampled_total = total_of(q, self.totals)
        return self.factorise()

    cdef int factorise(self) except -1 nogil:
        """From the last sample, which is scaled to the curvature that `measure` has last found."""
        p, q = self.width, self.penalty.outputs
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
        """For dense rows: trace H (H + P)^-1, sampled anew if the curvature has changed much."""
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
        p, q = self.width, self.penalty.outputs
        if not self.is_factored:
            for c in range(self.penalty.size):
                vector[c] *= self.inverse[c]
            return
        for k in range(q):
            for j in range(p):
                self.vector[j] = vector[feature_at(self, j) * q + k] * self.units[j]
            trsv("N", p, self.factors + k * p * p, p, self.vector)
            trsv("T", p, self.factors + k * p * p, p, self.vector)
            for j in range(self.penalty.n_features):
                vector[j * q + k] *= self.inverse[j * q + k]
            for j in range(p):
                c = feature_at(self, j) * q + k
                vector[c] = self.vector[j] * self.units[j] if self.inverse[c] > 0 else 0


cdef inline Py_ssize_t feature_at(Preconditioner owner, Py_ssize_t place) noexcept nogil:
    return owner.features[place] if owner.features else place


cdef int choose_block(Preconditioner owner, design) except -1:
    """The commonest features, as many as can be factored for about the cost of an iteration."""
    sizes = design.column_sizes()
    affordable = (PRODUCTS_PER_READ * design.entries / sqrt(owner.penalty.outputs)) ** (1 / 3.0)
    width = len(sizes) if len(sizes) <= LARGEST_BLOCK else min(LARGEST_BLOCK, int(affordable))
    features = np.argsort(-sizes, kind="stable")[:width].astype(np.int32)
    covered = sizes[features].sum()
    owner.row_cost = (covered / design.n_rows + 5) ** 2 / 2
    if covered >= LEAST_COVERED * design.entries:
        places = np.full(len(sizes), -1, np.int32)
        places[features] = np.arange(width)
        owner.reader, owner.width, owner.owner = RowReader(design), width, (features, places)
        owner.features, owner.places = <int32_t*>address(features), <int32_t*>address(places)
    return 0


cdef int sum_rows(Preconditioner owner, Py_ssize_t k, float* gram) except -1 nogil:
    """The sample's mean of x x', for rows x that end in a 1. It is a systematic sample."""
    cdef Py_ssize_t count = 0
    cdef double due = 0.5
    n, side = owner.predictor.rows.count, owner.width + 1
    weights = owner.weights + k * n
    least = owner.totals[k] / owner.n_sampled if owner.n_sampled < n else 1e-12 * owner.totals[k]
    if owner.features:
        reserve(owner, &owner.listed, side)
        reserve(owner, &owner.factors, side * side)
        clear(side * side, owner.factors)
    else:
        reserve(owner, &owner.band, BAND * side)
    for i in range(n):
        due += min(weights[i] / least, 1.0)
        if due >= 1:
            root, x = sqrt(max(weights[i], least) / owner.totals[k]), owner.reader.row(i)
            if owner.features:
                add_sparse_row(owner, x, root, owner.factors)
            else:
                copy_dense_row(owner, x.value, root, owner.band + count * side)
            count, due = count + 1, due - 1
        if count == BAND or (count > 0 and i == n - 1):
            owner.predictor.working_set.batch.runner.poll()
            if not owner.features:
                single_syrk("N", side, count, owner.band, side, 1, gram, side)
            count = 0
    if owner.features:
        fold_triangles(side, owner.factors, gram)
    return 0


cdef void copy_dense_row(
    Preconditioner owner, const double* x, double root, float* out,
) noexcept nogil:
    means, units, centring = owner.moments.mean, owner.units, <double>owner.moments.centred
    for j in range(owner.width):
        out[j] = <float>((x[j] - centring * means[j]) * (root * units[j]))
    out[owner.width] = <float>(root * centring)


cdef void add_sparse_row(Preconditioner owner, Line x, double root, double* sums) noexcept nogil:
    """Add each product of two of its entries in the block, to one triangle or the other."""
    cdef Py_ssize_t count = 0
    values, listed = owner.vector, owner.listed
    for entry in range(x.count):
        place = owner.places[x.index[entry]]
        listed[count], values[count] = place, x.value[entry] * root * owner.units[max(place, 0)]
        count += place >= 0
    listed[count], values[count] = owner.width, root * owner.moments.centred
    for a in range(count + 1):
        row, value = sums + listed[a] * (owner.width + 1), values[a]
        for b in range(a, count + 1):
            row[listed[b]] += value * values[b]


cdef void fold_triangles(Py_ssize_t side, const double* sums, float* out) noexcept nogil:
    for j in range(side):
        out[j * (side + 1)] = <float>sums[j * (side + 1)]
        for i in range(j + 1, side):
            out[j * side + i] = <float>(sums[j * side + i] + sums[i * side + j])


cdef void fill_hessian(
    Preconditioner owner, Py_ssize_t k, const float* gram, double jitter, double* out,
) noexcept nogil:
    """The lower triangle, centred on the sample's own means, for the columns times their units."""
    cdef bint is_live
    p, q = owner.width, owner.penalty.outputs
    total, means, weight = owner.totals[k], owner.vector, gram[p * (p + 2)]
    for j in range(p):
        is_live = owner.inverse[feature_at(owner, j) * q + k] > 0 and weight > 0
        means[j] = gram[j * (p + 1) + p] / sqrt(weight) if is_live else 0
    least = SHRINKAGE if owner.n_sampled < owner.predictor.rows.count else 0
    for j in range(p):
        column, c = out + j * p, feature_at(owner, j) * q + k
        for i in range(j, p):
            column[i] = total * (gram[j * (p + 1) + i] - means[i] * means[j])
        if owner.inverse[c] > 0:
            column[j] = max(column[j], least * total) + jitter * total * gram[j * (p + 2)]
            column[j] += owner.penalty.l2[c] * owner.units[j] * owner.units[j]
        else:
            column[j] = 1e30 * (total + 1)  # so that a held coordinate affects no other
