"""A 2-D array of any strides and value type, read in place."""

cimport numpy as cnp
from libc.limits cimport INT_MAX
from libc.stdint cimport int32_t

from riata._core.blas cimport gemv
from riata._core.columns cimport Columns
from riata._core.memory cimport pieces, reserve
from riata._core.runner cimport Runner
from riata._core.simd cimport CHUNK_LINES, Tile, axpy, kernels
from riata._core.stored cimport Chunk

cdef enum:
    TILE_LINES = 8     # streams that the hardware prefetches at once
    TILE_LENGTH = 1024


cdef class DenseDesign(StoredDesign):
    """`DenseDesign()` is empty, for use as a view of gathered columns."""

    def __init__(self, cnp.ndarray X=None):
        self.by_columns, self.gather_entries = True, 1 << 15
        if X is None:
            return
        self.owner = X
        self.use_values(X)
        n, p = X.shape[0], X.shape[1]
        self.by_columns = p == 1 or (n > 1 and abs(X.strides[0]) <= abs(X.strides[1]))
        self.line_stride = X.strides[self.by_columns]
        self.item_stride = X.strides[not self.by_columns]
        self.set_shape(n, p)
        self.entries = <double>n * p
        self.gather_entries = max(self.gather_entries, min(32.0 * n, self.entries / 32))
        if not self.by_columns:  # a gather reads a whole cache line for each entry
            self.gather_entries = max(self.gather_entries, min(128.0 * n, self.entries / 64))

    cdef void view(self, Columns columns, Py_ssize_t first) noexcept nogil:
        self.set_shape(columns.n_rows, columns.count - first)
        self.entries = <double>self.n_rows * self.n_columns
        self.data, self.is_double = <char*>(columns.values + first * self.n_rows), True
        self.item_stride, self.line_stride = sizeof(double), self.n_rows * sizeof(double)

    cdef void read_line(
        self, Py_ssize_t line, Py_ssize_t first, Py_ssize_t count, double* out,
    ) noexcept nogil:
        data = self.data + line * self.line_stride + first * self.item_stride
        self.read(data, self.item_stride, count, out)

    cdef Py_ssize_t chunk_end(self, Py_ssize_t first) noexcept nogil:
        return first + (CHUNK_LINES if self.line_length < 1 << 16 else 2 * TILE_LINES)

    cdef int add_product(self, Chunk chunk) except -1 nogil:
        cdef double converted[TILE_LINES * TILE_LENGTH]
        cdef Py_ssize_t line, first, lines, length
        cdef Py_ssize_t step = self.line_stride // <Py_ssize_t>sizeof(double)
        if self.is_double and self.item_stride == sizeof(double) and (
            self.line_length <= step <= INT_MAX
        ):
            values = <const double*>self.data + chunk.first * step + chunk.begin
            lines, length = chunk.last - chunk.first, chunk.end - chunk.begin
            add_tile(chunk, 0, lines, chunk.begin, length, values, step)
            return 0
        for strip in range(pieces(chunk.last - chunk.first, TILE_LINES)):
            line = chunk.first + strip * TILE_LINES
            lines = min(chunk.last - line, TILE_LINES)
            for piece in range(pieces(chunk.end - chunk.begin, TILE_LENGTH)):
                first = chunk.begin + piece * TILE_LENGTH
                length = min(chunk.end - first, TILE_LENGTH)
                for k in range(lines):
                    self.read_line(line + k, first, length, converted + k * length)
                add_tile(chunk, line - chunk.first, lines, first, length, converted, length)
        return 0

    cdef int gather(
        self, Py_ssize_t count, const int32_t* features, const double* shifts, Columns out,
        Runner runner,
    ) except -1 nogil:
        cdef Py_ssize_t first, n = self.n_rows
        reserve(out, &out.values, (out.count + count) * n)
        values = out.values + out.count * n
        row_stride = self.item_stride if self.by_columns else self.line_stride
        column_stride = self.line_stride if self.by_columns else self.item_stride
        # Stored by rows, a band of them stays in the cache while each column is picked from it.
        cdef Py_ssize_t band = 1 << 12 if self.by_columns else 32
        for k in range(count):
            out.append(n, shifts[k])
        for band_number in range(pieces(n, band)):
            runner.poll()
            first = band_number * band
            rows = min(band, n - first)
            for k in range(count):
                target, shift = values + k * n + first, shifts[k]
                source = self.data + features[k] * column_stride + first * row_stride
                self.read(source, row_stride, rows, target)
                for i in range(rows if shift != 0 else 0):
                    target[i] -= shift
        return 0


cdef inline Py_ssize_t count_nonzero(Py_ssize_t n, const double* x) noexcept nogil:
    cdef Py_ssize_t count = 0
    for i in range(n):
        count += x[i] != 0
    return count


cdef void add_tile(
    Chunk chunk, Py_ssize_t line, Py_ssize_t lines, Py_ssize_t first, Py_ssize_t length,
    const double* values, Py_ssize_t step,
) noexcept nogil:
    """The part of a chunk's product from `lines` of its lines, in `length` places from `first`."""
    cdef Py_ssize_t k
    width = chunk.width
    source = chunk.source + (first if chunk.along else line) * width
    target = chunk.target + (line if chunk.along else first) * width
    if width == 1 and chunk.along:
        gemv("T", length, lines, values, step, source, target)
    elif width == 1 and 4 * count_nonzero(lines, source) > 3 * lines:
        gemv("N", length, lines, values, step, source, target)
    elif width == 1:
        for k in range(lines):
            if source[k] != 0:
                axpy(length, source[k], values + k * step, target)
    elif chunk.along:
        kernels.tile_dot(Tile(lines, length, step, 1, values), width, chunk.squares, source, target)
    else:
        for strip in range(pieces(lines, TILE_LINES)):
            k = strip * TILE_LINES
            tile = Tile(length, min(lines - k, TILE_LINES), 1, step, values + k * step)
            kernels.tile_dot(tile, width, chunk.squares, source + k * width, target)
