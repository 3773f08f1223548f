"""The best k columns for least squares, by branch and bound on a triangular factor.

The first bound below is Furnival and Wilson's (1974).

A node has some columns chosen, and holds R and z = Q' y for its candidates with the chosen ones
projected out. Its child t chooses candidate t and keeps those before it, so nothing below that
child leaves less than the residual of candidates 0 to t together: the sum of z_i^2 over i > t.
Only rotations touch R, so dependent columns can loosen a bound but cannot falsify it.

A node must also drop all but a few candidates. Dropping a set D adds b_D' (C_DD)^-1 b_D, where b
holds the coefficients and C the inverse Gram matrix. C only shrinks down the tree, so with
*prices* such that C <= diag(1 / prices) at the root, that is at least sum_D price_j b_j^2.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t
from numpy cimport NPY_INT32

from riata._kernels.blas cimport rot, trsv, trtri
from riata._kernels.memory cimport Workspace, address, clear, copy, reserve, to_array
from riata._kernels.runner cimport Runner
from riata._kernels.simd cimport dot

import numpy as np

cdef enum:
    LEAST_SORTED = 3  # with fewer columns left to choose, sorting costs more than it saves
    NODE_COST = 200   # in multiply-adds
    POLL_NODES = 16
    LARGEST_PRICED = 512

cdef double DEPENDENT = 1e-10  # what is left of a unit column that lies in the span of others
cdef double TIE = 1e-11, EXACT_FIT = 1e-24  # the relative and absolute rounding of a residual


cdef struct Node:
    Py_ssize_t rows, count  # R is upper trapezoidal, and stored by rows
    double* r
    double* z
    int32_t* features
    double rest             # the part of the residual that no candidate can explain


@cython.final
cdef class SubsetSearch(Workspace):
    """Looks for `k` columns whose residual sum of squares is under `residual`.

    Afterwards `residual` is the least found, and no subset leaves less than `lower_bound`.
    """

    cdef readonly double residual, lower_bound
    cdef readonly Py_ssize_t n_nodes
    cdef double budget
    cdef Py_ssize_t k, n_best
    cdef Runner runner
    cdef int32_t* chosen
    cdef int32_t* best
    cdef const double* prices
    cdef double* scratch
    cdef double* inverse

    def __init__(self, Py_ssize_t k, double residual, double budget, Runner runner):
        self.k, self.residual, self.budget, self.runner = k, residual, budget, runner
        reserve(self, &self.chosen, k)
        reserve(self, &self.best, k)

    def run(self, factor):
        """The better columns, if any, from the R of [X y], whose columns have unit length."""
        cdef Py_ssize_t count = factor.shape[1] - 1, rows = min(len(factor), count)
        # Each level of the tree has its node's arrays just after its parent's.
        r, z = np.empty((self.k * rows, count)), np.empty(self.k * rows)
        features = np.tile(np.arange(count, dtype=np.int32), self.k)
        r[:rows], z[:rows] = factor[:rows, :count], factor[:rows, count]
        root = Node(
            rows, count, <double*>address(r), <double*>address(z), <int32_t*>address(features),
            np.square(factor[rows:, count]).sum(),
        )
        reserve(self, &self.scratch, 2 * count)
        reserve(self, &self.inverse, rows * rows)
        prices = drop_prices(r[:rows])
        self.prices, self.lower_bound = <double*>address(prices), INFINITY
        with nogil:
            self.explore(root, 0)
        self.lower_bound = min(self.lower_bound, self.residual)
        return to_array(self.best, self.n_best, NPY_INT32)

    cdef int explore(self, Node node, Py_ssize_t depth) except -1 nogil:
        self.n_nodes += 1
        if self.n_nodes % POLL_NODES == 0:
            self.runner.poll()
        self.budget -= NODE_COST + 4 * node.rows * (node.count - node.rows // 2)
        left, residual = self.k - depth, node.rest + dot(node.rows, node.z, node.z)
        self.offer(depth, residual)
        if left == 1:
            self.choose_last(node, residual)
            return 0
        if self.prices and left < node.count:
            if not self.is_better(node.rest + self.least_drop(node, left)):
                return 0
        if LEAST_SORTED <= left < node.count == node.rows:
            self.budget -= node.count * node.count * (30 + node.count // 2)
            drop_costs(node, self.inverse, self.scratch)
            sort_candidates(node, self.scratch)
        bound = node.rest
        for t in range(node.count - 1, -1, -1):
            if not self.is_better(bound):
                break
            if self.budget < 0:
                self.lower_bound = min(self.lower_bound, bound)
                break
            if column_length(node, t) > DEPENDENT:
                self.chosen[depth] = node.features[t]
                self.explore(choose(node, t, bound, self.scratch), depth + 1)
                if t < left:  # that child had room for all the candidates that remain
                    break
            if t < node.rows:
                bound += node.z[t] * node.z[t]
        return 0

    cdef void choose_last(self, Node node, double residual) noexcept nogil:
        """Candidate j takes (R_j . z)^2 / |R_j|^2 off the residual."""
        products, squares = self.scratch, self.scratch + node.count
        clear(2 * node.count, self.scratch)
        for i in range(node.rows):
            row, z = node.r + i * node.count, node.z[i]
            for j in range(i, node.count):
                products[j] += row[j] * z
                squares[j] += row[j] * row[j]
        needed = residual * (1 - TIE) - self.residual  # less what the difference could be out by
        for j in range(node.count):
            if squares[j] > DEPENDENT**2 and products[j] * products[j] > needed * squares[j]:
                self.chosen[self.k - 1] = node.features[j]
                self.offer(self.k, residual_with(node, j, products[j] / squares[j]))

    cdef double least_drop(self, Node node, Py_ssize_t left) noexcept nogil:
        """The sum of the candidates' prices, but for the `left` largest."""
        costs, m = self.scratch, node.count
        copy(m, node.z, costs)
        trsv("T", m, node.r, m, costs)
        for j in range(m):
            costs[j] *= costs[j] * self.prices[node.features[j]]
        for _ in range(left):
            largest = <Py_ssize_t>0
            for j in range(1, m):
                largest = j if costs[j] > costs[largest] else largest
            costs[largest] = 0
        total = 0.0
        for j in range(m):
            total += costs[j]
        return total

    cdef bint is_better(self, double residual) noexcept nogil:
        return residual < self.residual * (1 - TIE) - EXACT_FIT

    cdef void offer(self, Py_ssize_t size, double residual) noexcept nogil:
        if self.is_better(residual):
            self.residual, self.n_best = residual, size
            for i in range(size):
                self.best[i] = self.chosen[i]


cdef object drop_prices(r):
    """None unless R is square, and so well conditioned that rounding cannot spoil the bound."""
    if len(r) != r.shape[1] or len(r) > LARGEST_PRICED or not np.linalg.cond(r) < 1e6:
        return None
    inverse = np.linalg.inv(r)
    lengths = np.linalg.norm(inverse, axis=1)
    return (1 - 1e-6) / (lengths * np.linalg.norm(inverse / lengths[:, None], 2)) ** 2


cdef double column_length(Node node, Py_ssize_t j) noexcept nogil:
    cdef double total = 0
    for i in range(min(j + 1, node.rows)):
        total += node.r[i * node.count + j] ** 2
    return sqrt(total)


cdef double residual_with(Node node, Py_ssize_t j, double coef) noexcept nogil:
    total = node.rest
    for i in range(node.rows):
        total += (node.z[i] - (coef * node.r[i * node.count + j] if i <= j else 0)) ** 2
    return total


cdef Node choose(Node node, Py_ssize_t t, double rest, double* carry) noexcept nogil:
    """Rotate column t up into the first row, which is then dropped. The rest stays triangular."""
    cdef double c, s, spike, carried, length
    rows = min(t, node.rows - 1)
    child = Node(
        rows, t, node.r + node.rows * node.count, node.z + node.rows, node.features + node.count,
        rest,
    )
    for j in range(t):
        child.features[j] = node.features[j]
        carry[j] = node.r[rows * node.count + j] if j >= rows else 0
    spike, carried = node.r[rows * node.count + t], node.z[rows]
    for i in range(rows - 1, -1, -1):
        above, out = node.r + i * node.count, child.r + i * t
        length = sqrt(above[t] * above[t] + spike * spike)
        c, s = (above[t] / length, spike / length) if length > 1e-100 else (1.0, 0.0)
        for j in range(i, t):
            out[j], carry[j] = c * carry[j] - s * above[j], c * above[j] + s * carry[j]
        child.z[i], carried = c * carried - s * node.z[i], c * node.z[i] + s * carried
        spike = length
    return child


cdef void drop_costs(Node node, double* inverse, double* costs) noexcept nogil:
    """What leaving each candidate out adds to the residual: (R^-1 z)_j^2 / |row j of R^-1|^2."""
    m = node.count
    copy(m * m, node.r, inverse)
    for j in range(m):
        if fabs(inverse[j * (m + 1)]) < DEPENDENT:
            inverse[j * (m + 1)] = DEPENDENT
    trtri(m, inverse, m)
    for j in range(m):
        row = inverse + j * (m + 1)
        costs[j] = dot(m - j, row, node.z + j) ** 2 / dot(m - j, row, row)


cdef void sort_candidates(Node node, double* costs) noexcept nogil:
    """The costliest last, so that the children which lack them have high bounds."""
    for end in range(1, node.count):
        j = end
        while j > 0 and costs[j - 1] > costs[j]:
            j -= 1
            costs[j], costs[j + 1] = costs[j + 1], costs[j]
            exchange(node, j)


cdef void exchange(Node node, Py_ssize_t j) noexcept nogil:
    """Swap candidates j and j + 1, and rotate R back to a triangle."""
    m = node.count
    node.features[j], node.features[j + 1] = node.features[j + 1], node.features[j]
    upper, lower = node.r + j * (m + 1), node.r + j * (m + 1) + m
    lower[0] = 0
    for i in range(j + 2):
        pair = node.r + i * m + j
        pair[0], pair[1] = pair[1], pair[0]
    length = sqrt(upper[0] * upper[0] + lower[0] * lower[0])
    if length > 1e-100:
        c, s = upper[0] / length, lower[0] / length
        rot(m - j, upper, lower, c, s)
        rot(1, node.z + j, node.z + j + 1, c, s)
