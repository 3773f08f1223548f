"""The curvature H = X' diag(weights) X of a subproblem, with X centred if there is an intercept.

A Hessian keeps a *cache* for one step d, such as X d or H d, from which (H d)_c is cheap to
read, and which is cheap to update when one coordinate of d changes. Coordinate c is output k of
the feature in a slot, with c = slot * outputs + k. Outputs do not interact.

Costs are in multiply-adds of a dense vector loop.
"""

from libc.math cimport NAN, sqrt

from riata._design.centring cimport variance_of
from riata._design.columns cimport column
from riata._design.design cimport SUMS
from riata._kernels.interface cimport require
from riata._kernels.memory cimport clear, compress, reserve
from riata._design.moments cimport is_uniform
from riata._kernels.simd cimport dot, line_axpy, line_dot
from riata._kernels.summation cimport total_of

cdef double SPARSE_COST = 3


cdef class Hessian(Workspace):
    """A subclass must define `product`, `add` and `sweep_cost`. The rest follows from those."""

    def __init__(self, Py_ssize_t outputs):
        require(self, "product", <void*>self.product != <void*>Hessian.product)
        require(self, "add", <void*>self.add != <void*>Hessian.add)
        require(self, "sweep_cost", <void*>self.sweep_cost != <void*>Hessian.sweep_cost)
        self.outputs = outputs

    cdef int resize(self, Py_ssize_t size, Py_ssize_t stride) except -1 nogil:
        self.size, self.stride = size, stride
        reserve(self, &self.diagonal, size * self.outputs)
        reserve(self, &self.norms, size * self.outputs)
        return reserve(self, &self.cache, stride * self.outputs)

    cdef double product(self, Py_ssize_t slot, Py_ssize_t k) noexcept nogil:
        """One coordinate of H d."""
        return NAN

    cdef void add(self, Py_ssize_t slot, Py_ssize_t k, double amount) noexcept nogil:
        """Add to one coordinate of d."""

    # Work on all coordinates has two halves, so that the problems of a team can share the pass
    # over their columns that comes between.

    cdef int queue_cache(self, const double* step, Batch batch) except -1 nogil:
        clear(self.stride * self.outputs, self.cache)
        for slot in range(self.size):
            for k in range(self.outputs):
                if step[slot * self.outputs + k] != 0:
                    self.add(slot, k, step[slot * self.outputs + k])
        return 0

    cdef void finish_cache(self, const double* step) noexcept nogil:
        pass

    cdef int queue_products(self, double* out, Batch batch) except -1 nogil:
        for slot in range(self.size):
            for k in range(self.outputs):
                out[slot * self.outputs + k] = self.product(slot, k)
        return 0

    cdef void finish_products(self, double* out) noexcept nogil:
        pass

    cdef double energy(self, const double* step) noexcept nogil:
        """d' H d, for the step d whose cache is kept."""
        cdef double total = 0
        for slot in range(self.size):
            for k in range(self.outputs):
                total += step[slot * self.outputs + k] * self.product(slot, k)
        return total

    cdef int times(
        self, Py_ssize_t count, const int32_t* coordinates, const double* vector,
        Py_ssize_t n_wanted, const int32_t* wanted, double* out,
    ) except -1 nogil:
        """out = H[wanted, coordinates] vector, with NULL for all. The cache is left as it is."""
        q = self.outputs
        reserve(self, &self.spare, self.stride * q)
        self.cache, self.spare = self.spare, self.cache
        clear(self.stride * q, self.cache)
        for i in range(count):
            self.add(coordinates[i] // q, coordinates[i] % q, vector[i])
        for i in range(n_wanted):
            c = wanted[i] if wanted else i
            out[i] = self.product(c // q, c % q)
        self.cache, self.spare = self.spare, self.cache
        return 0

    cdef int entries(
        self, int32_t coordinate, Py_ssize_t count, const int32_t* others, double* out,
    ) except -1 nogil:
        """out = H[others, coordinate]."""
        cdef double one = 1
        return self.times(1, &coordinate, &one, count, others, out)

    cdef double sweep_cost(self, Py_ssize_t n_moved) noexcept nogil:
        return NAN

    cdef double entry_cost(self) noexcept nogil:
        return 4


cdef class ColumnHessian(Hessian):
    """The cache is z = weights * (X d) for the uncentred columns, followed by t = means . d.

    Then (H d)_j = x_j . z - mean_j t sum(weights), so centring costs one scalar, never n.
    """

    def __init__(self, WorkingSet working_set, Py_ssize_t outputs):
        Hessian.__init__(self, outputs)
        self.working_set = working_set
        self.n_rows, self.centred = working_set.design.n_rows, working_set.moments.centred

    cdef int set_weights(self, const double* weights, Py_ssize_t n_weights) except -1 nogil:
        """Start again with no columns. The weights stay the caller's."""
        n = self.n_rows
        self.weights, self.n_weights = weights, n_weights
        self.uniform = is_uniform(n * n_weights, weights)
        reserve(self, &self.totals, self.outputs)
        for k in range(self.outputs):
            self.totals[k] = total_of(n, weights_of(self, k))
        if not (self.uniform or self.working_set.is_frugal):
            reserve(self, &self.inverse_weights, n * n_weights)
            reserve(self, &self.scaled, n)
            for i in range(n * n_weights):
                self.inverse_weights[i] = 1 / weights[i] if weights[i] > 1e-300 else 0
        return self.resize(0, n + 1)

    cdef void keep(self, const uint8_t* kept) noexcept nogil:
        """Follow the working set as it drops the slots that are not `kept`."""
        size, q = self.size, self.outputs
        compress(size, q, kept, self.norms, self.norms)
        compress(size, q, kept, self.means, self.means)
        self.size = compress(size, q, kept, self.diagonal, self.diagonal) // q

    cdef int measure(self, const double* residuals, double* scores) except -1 nogil:
        """Take in the working set's new columns, and set their `scores` against `residuals`."""
        q, first = self.outputs, self.size
        self.resize(self.working_set.size, self.stride)
        reserve(self, &self.means, self.size * q)
        self.working_set.matrix.view(self.working_set.columns, first)
        for k in range(q):
            find_sums(self, first, k, residuals + k * self.n_rows, scores)
            centre(self, first, k, total_of(self.n_rows, residuals + k * self.n_rows), scores)
        self.working_set.matrix.view(self.working_set.columns, 0)
        return 0

    cdef double product(self, Py_ssize_t slot, Py_ssize_t k) noexcept nogil:
        z = self.cache + k * self.stride
        centring = self.means[slot * self.outputs + k] * self.totals[k] * z[self.n_rows]
        return line_dot(column(self.working_set.columns, slot), z) - centring

    cdef void add(self, Py_ssize_t slot, Py_ssize_t k, double amount) noexcept nogil:
        z, x = self.cache + k * self.stride, column(self.working_set.columns, slot)
        if self.uniform:
            line_axpy(x, amount * self.weights[0], NULL, z)
        else:
            line_axpy(x, amount, weights_of(self, k), z)
        z[self.n_rows] += amount * self.means[slot * self.outputs + k]

    cdef int queue_cache(self, const double* step, Batch batch) except -1 nogil:
        for k in range(self.outputs):
            batch.add(step + k, self.outputs, self.cache + k * self.stride, 1)
        return 0

    cdef void finish_cache(self, const double* step) noexcept nogil:
        q = self.outputs
        for k in range(q):
            z, weights = self.cache + k * self.stride, weights_of(self, k)
            for i in range(self.n_rows):
                z[i] *= weights[i]
            t = 0.0
            for slot in range(self.size):
                t += self.means[slot * q + k] * step[slot * q + k]
            z[self.n_rows] = t

    cdef int queue_products(self, double* out, Batch batch) except -1 nogil:
        for k in range(self.outputs):
            batch.add(self.cache + k * self.stride, 1, out + k, self.outputs)
        return 0

    cdef void finish_products(self, double* out) noexcept nogil:
        q = self.outputs
        for k in range(q):
            centring = self.totals[k] * self.cache[k * self.stride + self.n_rows]
            for slot in range(self.size):
                out[slot * q + k] -= self.means[slot * q + k] * centring

    cdef double energy(self, const double* step) noexcept nogil:
        cdef double total = 0
        n = self.n_rows
        for k in range(self.outputs):
            z = self.cache + k * self.stride
            if self.uniform:
                total += dot(n, z, z) / self.weights[0]
            elif not self.inverse_weights:  # which a frugal fit does without
                weights = weights_of(self, k)
                for i in range(n):
                    total += z[i] * z[i] / weights[i] if weights[i] > 1e-300 else 0
            else:
                inverse = self.inverse_weights + (weights_of(self, k) - self.weights)
                for i in range(n):
                    self.scaled[i] = z[i] * inverse[i]
                total += dot(n, z, self.scaled)
            total -= self.totals[k] * z[n] * z[n]
        return total

    cdef double sweep_cost(self, Py_ssize_t n_moved) noexcept nogil:
        return self.entry_cost() * (self.size * self.outputs + n_moved)

    cdef double entry_cost(self) noexcept nogil:
        per_column = self.working_set.matrix.entries / max(self.size, 1)
        return 20 + per_column * (SPARSE_COST if self.working_set.matrix.sparse else 1)


cdef int find_sums(
    ColumnHessian hessian, Py_ssize_t first, Py_ssize_t k, const double* residual, double* scores,
) except -1 nogil:
    """The raw sums of one output, for the columns from `first` on."""
    q, weights = hessian.outputs, weights_of(hessian, k)
    c = first * q + k
    if not hessian.working_set.is_frugal:  # one pass, which interleaves copies of the vectors
        hessian.working_set.batch.add(weights, 1, hessian.means + c, q)
        hessian.working_set.batch.add(residual, 1, scores + c, q)
        hessian.working_set.batch.add(weights, 1, hessian.diagonal + c, q)
        return hessian.working_set.matrix.apply(SUMS, hessian.working_set.batch)
    for slot in range(first, hessian.size):
        x, c, square = column(hessian.working_set.columns, slot), slot * q + k, 0.0
        for i in range(x.count):
            square += weights[x.index[i] if x.index else i] * x.value[i] * x.value[i]
        hessian.means[c], scores[c] = line_dot(x, weights), line_dot(x, residual)
        hessian.diagonal[c] = square
    return 0


cdef void centre(
    ColumnHessian hessian, Py_ssize_t first, Py_ssize_t k, double residual_sum, double* scores,
) noexcept nogil:
    """Turn the raw sums of one output into centred moments."""
    for slot in range(first, hessian.size):
        c = slot * hessian.outputs + k
        total, square = hessian.means[c], hessian.diagonal[c]
        hessian.means[c] = total / hessian.totals[k] if hessian.centred else 0
        hessian.norms[c] = sqrt(square)
        hessian.diagonal[c] = variance_of(square, square - total * hessian.means[c])
        scores[c] -= hessian.means[c] * residual_sum
        hessian.is_off_centre |= hessian.diagonal[c] < 1e-7 * square
