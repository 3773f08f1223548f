"""The rows of X' diag(weights) X that are new, as more columns X are gathered."""

from libc.math cimport sqrt
from libc.string cimport memmove

from riata._design.blocked cimport Band, add_products, add_triangle
from riata._kernels.memory cimport clear, extend, hold, pieces, reserve
from riata._kernels.simd cimport SWEEP_LANES, Entry, Line, RowCopy, kernels, line

cdef enum:
    BAND_ROWS = 256
    PANEL_COLUMNS = 120  # so that the scratch of each fold stays small

cdef double LANES_COST = 1.5  # of several sparse layers together, beside one alone


cdef class GramSums(Workspace):
    """For dense columns, a panel of rows at a time."""

    def __init__(self, Columns columns, Runner runner):
        self.columns, self.runner = columns, runner

    cdef int begin(
        self, Py_ssize_t first, Py_ssize_t n_layers, const double** weights,
    ) except -1 nogil:
        """Each of up to SWEEP_LANES layers has its own weights, or NULL for ones."""
        self.first, self.n_layers, self.weights = first, n_layers, weights
        return 0

    cdef int next_row(self, Py_ssize_t j, Vector* layers) except -1 nogil:
        """Point at row j of each layer, up to the diagonal. Call it for all j from `first` on."""
        place = (j - self.first) % PANEL_COLUMNS
        count = min(self.columns.count - (j - place), PANEL_COLUMNS)
        length = j - place + count
        if place == 0:
            extend(self, &self.sums, 0, self.n_layers * count * length)
        for k in range(self.n_layers):
            panel = self.sums + k * count * length
            layers[k] = Vector(panel + place * length, 1)
            if place == 0:
                for band in range(pieces(self.columns.n_rows, BAND_ROWS)):
                    add_band(self, self.weights[k], band * BAND_ROWS, j, count, panel)
        return 0

    cdef double cost(self, Py_ssize_t first, Py_ssize_t n_layers) noexcept nogil:
        """In multiply-adds of a vector loop. A matrix product does six in that time."""
        size = <double>self.columns.count
        return n_layers * (size * size - <double>first * first) * self.columns.n_rows / 12

    cdef void forget(self) noexcept nogil:
        """Call when columns have been dropped."""


cdef int add_band(
    GramSums sums, const double* weights, Py_ssize_t top, Py_ssize_t first, Py_ssize_t count,
    double* panel,
) except -1 nogil:
    """Add to a panel what X's rows from `top` on give it."""
    sums.runner.poll()
    n, band, length = sums.columns.n_rows, sums.columns.values + top, first + count
    rows, new = min(n - top, BAND_ROWS), band + first * n
    corner, scaled, ld = new, new, n
    if weights:
        reserve(sums, &sums.scratch, rows * (2 * count + 1))
        corner, scaled, ld = sums.scratch + rows, sums.scratch + rows * (count + 1), rows
        for i in range(rows):
            sums.scratch[i] = sqrt(weights[top + i])
        weigh(rows, count, sums.scratch, new, n, corner)
        if first:
            weigh(rows, count, sums.scratch, corner, rows, scaled)
    earlier = Band(band, rows, first, n, True)
    add_products(earlier, Band(scaled, rows, count, ld, True), panel, length)
    add_triangle(False, Band(corner, rows, count, ld, True), panel + first, length)
    return 0


cdef void weigh(
    Py_ssize_t rows, Py_ssize_t count, const double* weights, const double* x, Py_ssize_t ld,
    double* out,
) noexcept nogil:
    for j in range(count):
        for i in range(rows):
            out[j * rows + i] = weights[i] * x[j * ld + i]


cdef class SparseGramSums(GramSums):
    """Keeps a copy of the columns by rows, which they join in order.

    As entry (i, j) joins row i, that row holds just the columns up to j. So the rows that column j
    joins, each times its entry, add up to row j of the triangle.
    """

    cdef int begin(
        self, Py_ssize_t first, Py_ssize_t n_layers, const double** weights,
    ) except -1 nogil:
        GramSums.begin(self, first, n_layers, weights)
        make_room(self)
        seek(self, first)
        if n_layers > 1:
            interleave_weights(self)
        return reserve(self, &self.sums, SWEEP_LANES * self.columns.count)

    cdef int next_row(self, Py_ssize_t j, Vector* layers) except -1 nogil:
        rows = RowCopy(self.spans, <Entry*>self.entries, self.weights[0], 1)
        if self.n_layers > 1:
            rows.weights, rows.width = self.scratch, SWEEP_LANES
        self.runner.poll()
        clear(rows.width * (j + 1), self.sums)
        kernels.join_rows(entries_from(self.columns, j, j + 1), j, rows, self.sums)
        for k in range(self.n_layers):
            layers[k] = Vector(self.sums + k, rows.width)
        return 0

    cdef double cost(self, Py_ssize_t first, Py_ssize_t n_layers) noexcept nogil:
        entries = <double>self.columns.start[self.columns.count]
        new = entries - self.columns.start[first]
        row_length = (entries - new / 2) / self.columns.n_rows
        copying = 5 * entries + 50 * self.columns.n_rows
        joining = new * (100 + 5 * row_length)  # finding a row, and adding it
        return copying + joining * (LANES_COST if n_layers > 1 else 1)

    cdef void forget(self) noexcept nogil:
        self.n_copied = 0


cdef inline Line entries_from(Columns columns, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    start = columns.start[first]
    return line(columns.start[last] - start, columns.rows + start, columns.values + start)


cdef int make_room(SparseGramSums sums) except -1 nogil:
    """Move the rows apart, so that the columns that are not yet copied can join them."""
    n, size = sums.columns.n_rows, sums.columns.count
    if sums.n_copied == 0:
        extend(sums, &sums.spans, 0, 2 * n)
    new = entries_from(sums.columns, sums.n_copied, size)
    extend(sums, &sums.gains, 0, n)
    for i in new.index[:new.count]:
        sums.gains[i] += 1
    hold(sums, &sums.entries, sums.columns.start[size] * sizeof(Entry))
    entries, end = <Entry*>sums.entries, sums.columns.start[size]
    for row in reversed(range(n)):
        start, length = sums.spans[2 * row], sums.spans[2 * row + 1] - sums.spans[2 * row]
        end -= length + sums.gains[row]
        if end != start:
            memmove(entries + end, entries + start, length * sizeof(Entry))
        sums.spans[2 * row], sums.spans[2 * row + 1] = end, end + length
    return 0


cdef void seek(SparseGramSums sums, Py_ssize_t first) noexcept nogil:
    """Have the rows hold just the columns before `first`. The others are about to join them."""
    ends, entries = sums.spans + 1, <Entry*>sums.entries
    for j in range(sums.n_copied, first):
        x = entries_from(sums.columns, j, j + 1)
        for k in range(x.count):
            entries[ends[2 * <Py_ssize_t>x.index[k]]] = Entry(x.value[k], j)
            ends[2 * <Py_ssize_t>x.index[k]] += 1
    x = entries_from(sums.columns, min(first, sums.n_copied), sums.n_copied)
    for i in x.index[:x.count]:
        ends[2 * <Py_ssize_t>i] -= 1
    sums.n_copied = sums.columns.count


cdef int interleave_weights(SparseGramSums sums) except -1 nogil:
    extend(sums, &sums.scratch, 0, SWEEP_LANES * sums.columns.n_rows)
    for k in range(sums.n_layers):
        for i in range(sums.columns.n_rows):
            sums.scratch[SWEEP_LANES * i + k] = sums.weights[k][i] if sums.weights[k] else 1
    return 0
