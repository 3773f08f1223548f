"""The rows of X' diag(weights) X that are new, as more columns X are gathered."""

from libc.math cimport sqrt
from libc.string cimport memmove

from riata._design.blocked cimport Band, add_products, add_triangle
from riata._kernels.memory cimport clear, extend, hold, pieces, reserve
from riata._kernels.runner cimport has_spare_threads, parts_for
from riata._kernels.simd cimport SWEEP_LANES, Entry, Line, RowCopy, axpy, kernels, line

cdef enum:
    BAND_ROWS = 256
    PANEL_COLUMNS = 120  # so that the scratch of each fold stays small
    BLOCK_COLUMNS = 256  # of the earlier ones, that one job multiplies the panel's by
    PART_ROWS = 1024     # enough to pay for adding up the parts' sums
    MOST_JOBS = 16       # that rows are split to reach
    ROWS_PER_THREAD = 16  # in a sparse panel

cdef double LANES_COST = 1.5  # of several sparse layers together, beside one alone


cdef struct Panel:
    void* sums
    Py_ssize_t n_blocks, n_parts
    Py_ssize_t scratch_step  # from one job's to the next's


cdef class GramSums(Workspace):
    """For dense columns, a panel of rows at a time."""

    def __init__(self, Columns columns, Runner runner):
        self.columns, self.runner = columns, runner

    cdef int begin(
        self, Py_ssize_t first, Py_ssize_t n_layers, const double** weights,
    ) except -1 nogil:
        """Each of up to SWEEP_LANES layers has its own weights, or NULL for ones."""
        self.n_layers, self.weights = n_layers, weights
        self.panel_first, self.panel_size = first, 0
        return 0

    cdef int next_row(self, Py_ssize_t j, Vector* layers) except -1 nogil:
        """Point at row j of each layer, up to the diagonal. Call it for all j from `first` on."""
        if starts_panel(self, j, PANEL_COLUMNS):
            fill_panel(self)
        count, length = self.panel_size, self.panel_first + self.panel_size
        for k in range(self.n_layers):
            layers[k] = Vector(self.sums + (k * count + j - self.panel_first) * length, 1)
        return 0

    cdef double cost(self, Py_ssize_t first, Py_ssize_t n_layers) noexcept nogil:
        """In multiply-adds of a vector loop. A matrix product does six in that time."""
        size = <double>self.columns.count
        return n_layers * (size * size - <double>first * first) * self.columns.n_rows / 12

    cdef void forget(self) noexcept nogil:
        """Call when columns have been dropped."""


cdef bint starts_panel(GramSums sums, Py_ssize_t j, Py_ssize_t most) noexcept nogil:
    """Say whether row j is past the panel, and if so have a new one begin there."""
    if j < sums.panel_first + sums.panel_size:
        return False
    sums.panel_first, sums.panel_size = j, min(sums.columns.count - j, most)
    return True


cdef int fill_panel(GramSums sums) except -1 nogil:
    """A job is one block of one layer, over one part of X's rows. Each part has its own sums."""
    n, count, first = sums.columns.n_rows, sums.panel_size, sums.panel_first
    size = sums.n_layers * count * (first + count)
    work = Panel(<void*>sums, pieces(first, BLOCK_COLUMNS), 1, 0)
    n_jobs = sums.n_layers * (work.n_blocks + 1)
    work.n_parts = parts_for(min(n / <double>PART_ROWS, <double>MOST_JOBS / n_jobs))
    n_jobs *= work.n_parts
    work.scratch_step = BAND_ROWS * (count + 1) if has_spare_threads(sums.runner) else 0
    reserve(sums, &sums.scratch, BAND_ROWS * (count + 1) + work.scratch_step * (n_jobs - 1))
    extend(sums, &sums.sums, 0, work.n_parts * size)
    sums.runner.run(fill_block, &work, n_jobs)
    for part in range(1, work.n_parts):
        axpy(size, 1, sums.sums + part * size, sums.sums)
    return 0


cdef int fill_block(void* work, Py_ssize_t job) except -1 nogil:
    return add_bands(<GramSums>(<Panel*>work).sums, (<Panel*>work)[0], job)


cdef int add_bands(GramSums sums, Panel work, Py_ssize_t job) except -1 nogil:
    """The last block of a panel is its corner, where the new columns meet each other."""
    n, count, first = sums.columns.n_rows, sums.panel_size, sums.panel_first
    block, copy = job % (work.n_blocks + 1), job // (work.n_blocks + 1)
    part, weights = copy // sums.n_layers, sums.weights[copy % sums.n_layers]
    length, scratch = first + count, sums.scratch + job * work.scratch_step
    panel = sums.sums + copy * count * length
    top, bottom = n * part // work.n_parts, n * (part + 1) // work.n_parts
    while top < bottom:
        sums.runner.poll()
        rows = min(bottom - top, BAND_ROWS)
        new = Band(sums.columns.values + first * n + top, rows, count, n, True)
        if block == work.n_blocks:
            if weights:
                for i in range(rows):
                    scratch[i] = sqrt(weights[top + i])
                new = weighted(new, scratch, scratch + BAND_ROWS)
            add_triangle(False, new, panel + first, length)
        else:
            left, right = first * block // work.n_blocks, first * (block + 1) // work.n_blocks
            earlier = Band(sums.columns.values + left * n + top, rows, right - left, n, True)
            new = weighted(new, weights + top, scratch) if weights else new
            add_products(earlier, new, panel + left, length)
        top += rows
    return 0


cdef Band weighted(Band x, const double* weights, double* out) noexcept nogil:
    for j in range(x.n_columns):
        for i in range(x.n_rows):
            out[j * x.n_rows + i] = weights[i] * x.data[j * x.ld + i]
    return Band(out, x.n_rows, x.n_columns, x.n_rows, True)


cdef class SparseGramSums(GramSums):
    """Keeps a copy of the columns by rows, each of which has its entries in order.

    Row j of the triangle is the sum of the rows that column j meets, each up to that column and
    times its entry there (Gustavson, 1978).
    """

    cdef int begin(
        self, Py_ssize_t first, Py_ssize_t n_layers, const double** weights,
    ) except -1 nogil:
        GramSums.begin(self, first, n_layers, weights)
        if self.n_copied < self.columns.count:
            make_room(self)
            copy_new_columns(self)
        return interleave_weights(self) if n_layers > 1 else 0

    cdef int next_row(self, Py_ssize_t j, Vector* layers) except -1 nogil:
        width = SWEEP_LANES if self.n_layers > 1 else 1
        most = ROWS_PER_THREAD * self.runner.n_threads if has_spare_threads(self.runner) else 1
        if starts_panel(self, j, most):
            self.runner.poll()
            reserve(self, &self.sums, self.panel_size * width * (j + self.panel_size))
            self.runner.run(fill_row, <void*>self, self.panel_size)
        for k in range(self.n_layers):
            layers[k] = Vector(panel_row(self, j - self.panel_first, width) + k, width)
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


cdef void copy_new_columns(SparseGramSums sums) noexcept nogil:
    ends, entries = sums.spans + 1, <Entry*>sums.entries
    for j in range(sums.n_copied, sums.columns.count):
        x = entries_from(sums.columns, j, j + 1)
        for k in range(x.count):
            entries[ends[2 * <Py_ssize_t>x.index[k]]] = Entry(x.value[k], j)
            ends[2 * <Py_ssize_t>x.index[k]] += 1
    sums.n_copied = sums.columns.count


cdef inline double* panel_row(GramSums sums, Py_ssize_t place, Py_ssize_t width) noexcept nogil:
    return sums.sums + place * width * (sums.panel_first + sums.panel_size)


cdef int fill_row(void* sums, Py_ssize_t place) except -1 nogil:
    add_rows(<SparseGramSums>sums, place)
    return 0


cdef void add_rows(SparseGramSums sums, Py_ssize_t place) noexcept nogil:
    j = sums.panel_first + place
    rows = RowCopy(sums.spans, <Entry*>sums.entries, sums.weights[0], 1)
    if sums.n_layers > 1:
        rows.weights, rows.width = sums.scratch, SWEEP_LANES
    out = panel_row(sums, place, rows.width)
    clear(rows.width * (j + 1), out)
    kernels.add_rows(entries_from(sums.columns, j, j + 1), j, rows, out)


cdef int interleave_weights(SparseGramSums sums) except -1 nogil:
    extend(sums, &sums.scratch, 0, SWEEP_LANES * sums.columns.n_rows)
    for k in range(sums.n_layers):
        for i in range(sums.columns.n_rows):
            sums.scratch[SWEEP_LANES * i + k] = sums.weights[k][i] if sums.weights[k] else 1
    return 0
