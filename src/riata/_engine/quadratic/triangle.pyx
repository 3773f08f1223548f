"""The Gram matrix of a working set, which grows with it.

Only the lower triangle is kept, row after row. So growing moves nothing, and a sweep, whose speed
is that of the cache, reads half as much. The cache of d is u = U d, for the strict upper triangle
U, and then d itself:

    (H d)_j = row_j . d + u_j,    and a change of d_j adds a multiple of row_j to u.
"""

from libc.stdint cimport int32_t

from riata._engine.quadratic.hessian cimport weights_of
from riata._kernels.memory cimport Vector, clear, compress, copy, pieces, reserve
from riata._kernels.simd cimport axpy, dot

cdef double CACHE_ENTRIES = 4e6


cdef class TriangleHessian(Hessian):
    """Follows `columns`. It has a *layer* for each set of their weights."""

    def __init__(self, ColumnHessian columns):
        Hessian.__init__(self, columns.outputs)
        self.columns, self.square = columns, GramHessian(self.outputs)
        self.peers[0], self.n_peers = <void*>self, 1

    cdef double product(self, Py_ssize_t slot, Py_ssize_t k) noexcept nogil:
        u = self.cache + k * self.stride
        return dot(slot + 1, row(self, slot, k), u + self.size) + u[slot]

    cdef void add(self, Py_ssize_t slot, Py_ssize_t k, double amount) noexcept nogil:
        u = self.cache + k * self.stride
        axpy(slot, amount, row(self, slot, k), u)
        u[self.size + slot] += amount

    cdef double energy(self, const double* step) noexcept nogil:
        cdef double total = 0
        for k in range(self.outputs):
            u = self.cache + k * self.stride
            for slot in range(self.size):
                c = slot * self.outputs + k
                total += step[c] * (self.diagonal[c] * step[c] + 2 * u[slot])
        return total

    cdef int entries(
        self, int32_t coordinate, Py_ssize_t count, const int32_t* others, double* out,
    ) except -1 nogil:
        cdef int32_t q = self.outputs, slot = coordinate // q, k = coordinate % q, other
        own = row(self, slot, k)
        for i in range(count):
            other = others[i] if q == 1 else others[i] // q
            out[i] = own[other] if other <= slot else row(self, other, k)[slot]
        return 0

    cdef double sweep_cost(self, Py_ssize_t n_moved) noexcept nogil:
        return triangle_sweep_cost(self.size, n_moved, self.outputs)

    cdef void* quickest(self) noexcept nogil:
        """This Hessian, or its square copy while the matrix is small."""
        return <void*>self.square if self.size <= SMALL_GRAM else <void*>self

    cdef int keep(self, const uint8_t* kept) except -1 nogil:
        """Drop the slots that are not `kept`, after `columns` has done so."""
        size, self.size = self.size, 0
        for slot in range(size):
            if kept[slot]:
                for k in range(self.columns.n_weights):
                    compress(slot + 1, 1, kept, row(self, slot, k), row(self, self.size, k))
                self.size += 1
        take_moments(self, self.columns, self.size, 2 * self.size)
        return mirror(self, self.square, 0) if self.size <= SMALL_GRAM else 0

    cdef double cost_to_catch_up(self) noexcept nogil:
        """This matrix's share of the work of `catch_up`, which its peers do with it."""
        n_entries = <double>self.columns.size * self.columns.size - <double>self.size * self.size
        together = min(self.n_peers * self.columns.n_weights, SWEEP_LANES)
        sums = self.columns.working_set.gram_sums.cost(self.size, together) / together
        return self.columns.n_weights * (sums + 10 * n_entries)

    cdef int catch_up(self) except -1 nogil:
        """Add the features that `columns` has and this has not. So do its peers."""
        first = self.size
        for peer in self.peers[:self.n_peers]:
            widen(<TriangleHessian>peer)
        self.fill(first)
        if self.size <= SMALL_GRAM:
            for peer in self.peers[:self.n_peers]:
                mirror(<TriangleHessian>peer, (<TriangleHessian>peer).square, first)
        return 0

    cdef int fill(self, Py_ssize_t first) except -1 nogil:
        """Compute the rows from `first` on."""
        n_layers = self.n_peers * self.columns.n_weights
        for piece in range(pieces(n_layers, SWEEP_LANES)):
            layer = piece * SWEEP_LANES
            fill_layers(self, first, layer, min(n_layers - layer, SWEEP_LANES))
        return 0


cdef double triangle_sweep_cost(
    Py_ssize_t size, Py_ssize_t n_moved, Py_ssize_t outputs,
) noexcept nogil:
    slowdown = 1 + min(<double>size * n_moved / outputs / CACHE_ENTRIES, 1.0)
    return (0.8 * slowdown * n_moved + 10.0 * outputs) * size


cdef int take_moments(
    Hessian hessian, ColumnHessian columns, Py_ssize_t size, Py_ssize_t stride,
) except -1 nogil:
    hessian.resize(size, stride)
    copy(size * columns.outputs, columns.diagonal, hessian.diagonal)
    copy(size * columns.outputs, columns.norms, hessian.norms)
    return 0


cdef int widen(TriangleHessian gram) except -1 nogil:
    reserve(gram, &gram.rows, gram.columns.n_weights * row_start(gram.columns.size))
    return take_moments(gram, gram.columns, gram.columns.size, 2 * gram.columns.size)


cdef int fill_layers(
    TriangleHessian gram, Py_ssize_t first, Py_ssize_t first_layer, Py_ssize_t count,
) except -1 nogil:
    """Compute the rows from `first` on, of some of the layers of all peers."""
    cdef const double* weights[SWEEP_LANES]
    cdef void* owners[SWEEP_LANES]
    cdef Vector sums[SWEEP_LANES]
    each = gram.columns.n_weights
    for i in range(count):
        owners[i] = gram.peers[(first_layer + i) // each]
        weights[i] = weights_of((<TriangleHessian>owners[i]).columns, (first_layer + i) % each)
        if (<TriangleHessian>owners[i]).columns.uniform:
            weights[i] = NULL
    gram.columns.working_set.gram_sums.begin(first, count, weights)
    for slot in range(first, gram.size):
        gram.columns.working_set.gram_sums.next_row(slot, sums)
        for i in range(count):
            set_row(<TriangleHessian>owners[i], slot, (first_layer + i) % each, sums[i])
    return 0


cdef void set_row(TriangleHessian gram, Py_ssize_t slot, Py_ssize_t k, Vector sums) noexcept nogil:
    """Scale and centre raw sums. A constant column has only zeros."""
    q, out = gram.outputs, row(gram, slot, k)
    means, diagonal = gram.columns.means + k, gram.diagonal + k
    scale = gram.columns.weights[0] if gram.columns.uniform else 1
    centring = gram.columns.totals[k] * means[slot * q]
    for i in range(slot):
        out[i] = scale * sums.data[i * sums.step] - centring * means[i * q]
        if diagonal[i * q] == 0:
            out[i] = 0
    out[slot] = diagonal[slot * q]
    if out[slot] == 0:
        clear(slot, out)


cdef int mirror(TriangleHessian gram, GramHessian square, Py_ssize_t first) except -1 nogil:
    n_layers = gram.columns.n_weights
    if gram.size > square.ld or first == 0:
        first, square.ld = 0, min(2 * gram.size, SMALL_GRAM) // 16 * 16 + 24
        square.matrix_step = square.ld * square.ld if n_layers > 1 else 0
        reserve(square, &square.matrix, n_layers * square.ld * square.ld)
    for k in range(n_layers):
        matrix, ld = square.matrix + k * square.matrix_step, square.ld
        for slot in range(first, gram.size):
            own = row(gram, slot, k)
            for i in range(slot + 1):
                matrix[slot * ld + i] = matrix[i * ld + slot] = own[i]
    return take_moments(square, gram.columns, gram.size, gram.size)
