"""A 2-D array of any strides and value type, or several side by side, read in place."""

cimport numpy as cnp
from libc.stdint cimport int32_t

from riata._design.columns cimport Columns
from riata._kernels.memory cimport address, pieces, prefetch, reserve
from riata._kernels.runner cimport Runner, parts_for
from riata._kernels.simd cimport CHUNK_LINES, Planes, Tile, axpy, dot, kernels
from riata._design.stored cimport Chunk

from functools import partial

import numpy as np

from riata._design.design import UncopiedSubmatrix, slices

FEATURES_PER_PASS = 12  # syrk costs as much as one pass for each so many features
PICKED_ENTRIES = 2**16  # that are copied and multiplied at once, in the cache
MANY_VECTORS = 24  # from which one gemm is quicker than passes that take eight each
GEMM_WIDTH = 4096  # columns of X for each thread

cdef enum:
    TILE_LINES = 8  # of a tile that has to be converted
    TILE_LENGTH = 1024
    SHARED_LENGTH = 2048  # of several vectors, that stays in the cache while lines go by
    GATHERED_ENTRIES = 1 << 14  # by one job
    COPIED_ROWS = 64  # which are eight cache lines of doubles
    PICKED_ROWS = 16
    SHORT_COLUMN = 4096  # rows, so that it can wait in the cache for its turn


cdef struct Gather:
    void* design
    void* runner
    Py_ssize_t count
    Py_ssize_t n_lines, n_parts  # the parts share out the columns, or the rows if X is stored so
    const int32_t* features
    const double* shifts
    double* values


cdef class DenseDesign(StoredDesign):
    """`DenseDesign()` is empty, for use as a view of gathered columns."""

    has_dense_rows = True
    dear_gathers = False  # problems that shared a working set would sweep each other's features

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
        set_size(self, n, p)

    @staticmethod
    def side_by_side(list arrays):
        """The columns of these 2-D arrays, which have one height and each a type of its own."""
        cdef DenseDesign design = DenseDesign()
        cdef cnp.ndarray array
        set_size(design, len(arrays[0]), sum([array.shape[1] for array in arrays]))
        table = np.empty(design.n_columns * sizeof(Strip), np.uint8)
        strip = <Strip*>address(table)
        design.owner, design.strips = (tuple(arrays), table), strip
        for source, array in enumerate(arrays):
            if array.ndim != 2 or array.shape[0] != design.n_rows:
                raise ValueError("the arrays must be 2-D and of one height")
            design.use_values(array)
            for j in range(array.shape[1]):
                data = design.data + j * array.strides[1]
                strip[0] = Strip(data, array.strides[0], design.read, design.is_double, source)
                strip += 1
        return design

    def scan(self, vectors, Runner runner=None):
        if len(vectors) < MANY_VECTORS or not suits_gemm(self):
            return StoredDesign.scan(self, vectors, runner)
        return products_by_gemm(vectors, self.owner, runner or Runner())

    def transposed(self):
        if not self.strips:
            return DenseDesign(self.owner.T)
        cdef DenseDesign other = DenseDesign()
        other.owner, other.strips, other.by_columns = self.owner, self.strips, not self.by_columns
        set_size(other, self.n_columns, self.n_rows)
        return other

    def by_rows(self):
        return self

    def to_matrix(self):
        return StoredDesign.to_matrix(self) if self.strips else self.owner

    def dense_columns(self, features, shifts):
        if self.strips or not (features[1:] - features[:-1] == 1).all():
            return self.take(features, shifts)
        return self.owner[:, features[0] : features[-1] + 1] - shifts

    def submatrix(self, features):
        return UncopiedSubmatrix(partial(multiply_picked, self, features))

    def row_blocks(self, features, height):
        for rows in slices(self.n_rows, height):
            yield rows, self.pick(np.arange(rows.start, rows.stop), features)

    def mean_row_length(self):
        return self.n_columns

    def gram_cost(self, n_folds, budget):
        if not self.gram_fits(n_folds):
            return np.inf
        n, p = <double>self.n_rows, <double>self.n_columns
        # In a wide problem, a sweep over all of a Gram matrix costs more than the scans it saves.
        return p / FEATURES_PER_PASS * (1 if p <= n else 8 * p / n)

    def copy_limit(self, n_folds):
        """The copies in a tall working set would soon outweigh the Gram matrix of everything."""
        if self.n_rows >= 2 * self.n_columns and self.gram_fits(n_folds):
            return self.n_columns // 2
        return None

    def pick(self, rows, features):
        """`X[rows][:, features]` in float64 and in X's own order."""
        rows, features = checked(rows, self.n_rows), checked(features, self.n_columns)
        lines, positions = (features, rows) if self.by_columns else (rows, features)
        cdef Py_ssize_t count = len(lines), length = len(positions)
        picked = np.empty((count, length))
        chosen, places = <Py_ssize_t*>address(lines), <Py_ssize_t*>address(positions)
        out = <double*>address(picked)
        with nogil:
            for k in range(count):
                strip = self.strip(chosen[k])
                for i in range(length):
                    out[k * length + i] = entry(strip, places[i])
        return picked.T if self.by_columns else picked

    cdef void view(self, Columns columns, Py_ssize_t first) noexcept nogil:
        self.set_shape(columns.n_rows, columns.count - first)
        self.entries = <double>self.n_rows * self.n_columns
        self.data, self.is_double = <char*>(columns.values + first * self.n_rows), True
        self.item_stride, self.line_stride = sizeof(double), self.n_rows * sizeof(double)

    cdef Strip strip(self, Py_ssize_t line) noexcept nogil:
        if self.strips:
            return self.strips[line]
        data = self.data + line * self.line_stride
        return Strip(data, self.item_stride, self.read, self.is_double, 0)

    cdef void read_line(
        self, Py_ssize_t line, Py_ssize_t first, Py_ssize_t count, double* out,
    ) noexcept nogil:
        strip = self.strip(line)
        strip.read(strip.data + first * strip.stride, strip.stride, count, out)

    cdef void read_across(
        self, Py_ssize_t position, Py_ssize_t first, Py_ssize_t count, double* out,
    ) noexcept nogil:
        """The entries at one position of `count` lines."""
        if self.strips:
            for k in range(count):
                out[k] = entry(self.strips[first + k], position)
        else:
            data = self.data + first * self.line_stride + position * self.item_stride
            self.read(data, self.line_stride, count, out)

    cdef Py_ssize_t chunk_end(self, Py_ssize_t first) noexcept nogil:
        return first + (CHUNK_LINES if self.line_length < 1 << 16 else 2 * TILE_LINES)

    cdef int add_product(self, Chunk chunk) except -1 nogil:
        cdef double converted[TILE_LINES * TILE_LENGTH]
        cdef Py_ssize_t line, first, lines, length
        cdef Py_ssize_t step = even_step(self, chunk.first, chunk.last)
        if self.line_length <= step:
            values = <const double*>self.strip(chunk.first).data + chunk.begin
            lines, length = chunk.last - chunk.first, chunk.end - chunk.begin
            add_tile(chunk, 0, lines, chunk.begin, length, values, step)
            return 0
        if self.strips and chunk.width == 1:
            add_strips(self, chunk, converted)
            return 0
        for group in range(pieces(chunk.last - chunk.first, TILE_LINES)):
            line = chunk.first + group * TILE_LINES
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
        n = self.n_rows
        reserve(out, &out.values, (out.count + count) * n)
        n_lines, values = count if self.by_columns else n, out.values + out.count * n
        n_parts = parts_for(min(<double>count * n / GATHERED_ENTRIES, <double>n_lines))
        work = Gather(<void*>self, <void*>runner, count, n_lines, n_parts, features, shifts, values)
        for k in range(count):
            out.append(n, shifts[k])
        return runner.run(gather_part, &work, n_parts)


cdef int gather_part(void* context, Py_ssize_t part) except -1 nogil:
    work = <Gather*>context
    (<Runner>work.runner).poll()
    first, last = work.n_lines * part // work.n_parts, work.n_lines * (part + 1) // work.n_parts
    if (<DenseDesign>work.design).by_columns:
        copy_columns(<DenseDesign>work.design, work, first, last)
    else:
        pick_from_rows(<DenseDesign>work.design, work, first, last)
    return 0


cdef void copy_columns(
    DenseDesign design, Gather* work, Py_ssize_t first, Py_ssize_t last,
) noexcept nogil:
    """The hardware cannot foresee which column comes next, so a short one is asked for."""
    cdef Py_ssize_t top, rows, n = design.n_rows
    for k in range(first, last):
        strip = design.strip(work.features[k])
        following = design.strip(work.features[min(k + 1, last - 1)])
        for piece in range(pieces(n, COPIED_ROWS)):
            top = piece * COPIED_ROWS
            rows, out = min(n - top, COPIED_ROWS), work.values + k * n + top
            if n <= SHORT_COLUMN:
                prefetch_each(following.data + top * following.stride, 8 * following.stride, 8)
            strip.read(strip.data + top * strip.stride, strip.stride, rows, out)
            subtract(rows, work.shifts[k], out)


cdef void pick_from_rows(
    DenseDesign design, Gather* work, Py_ssize_t top, Py_ssize_t bottom,
) noexcept nogil:
    """A band of rows stays in the cache while each column is picked from it."""
    while top < bottom:
        rows = min(bottom - top, PICKED_ROWS)
        for k in range(work.count):
            j, out = work.features[k], work.values + k * design.n_rows + top
            design.read_across(j, top, rows, out)
            subtract(rows, work.shifts[k], out)
            if not design.strips:
                below = design.data + (top + rows) * design.line_stride + j * design.item_stride
                prefetch_each(below, design.line_stride, min(design.n_rows - top - rows, rows))
        top += rows


cdef inline void prefetch_each(const char* data, Py_ssize_t step, Py_ssize_t count) noexcept nogil:
    for i in range(count):
        prefetch(data + i * step)


cdef inline void subtract(Py_ssize_t count, double shift, double* values) noexcept nogil:
    if shift != 0:
        for i in range(count):
            values[i] -= shift


cdef bint suits_gemm(DenseDesign design):
    """Whether X is one array that NumPy hands to BLAS without a copy."""
    return design.is_double and not design.strips and design.owner.flags.forc


def products_by_gemm(vectors, matrix, Runner runner):
    out = np.empty((len(vectors), matrix.shape[1]))

    @np.errstate(all="ignore")  # the callers look for NaN in the result
    def multiply(some):
        np.matmul(vectors, matrix[:, some], out=out[:, some])

    runner.map(multiply, slices(matrix.shape[1], GEMM_WIDTH))
    return out


def multiply_picked(design, features, rows, coefs):
    """`X[rows][:, features] @ coefs`."""
    product = np.empty((len(rows), coefs.shape[1]))
    for some in slices(len(rows), max(32, PICKED_ENTRIES // max(len(features), 1))):
        np.matmul(design.pick(rows[some], features), coefs, out=product[some])
    return product


cdef void set_size(DenseDesign design, Py_ssize_t n, Py_ssize_t p) noexcept:
    design.set_shape(n, p)
    design.entries = <double>n * p
    design.gather_entries = max(design.gather_entries, min(32.0 * n, design.entries / 32))
    if not design.by_columns:  # a gather reads a whole cache line for each entry
        design.gather_entries = max(design.gather_entries, min(56.0 * n, design.entries / 64))


cdef Py_ssize_t even_step(DenseDesign design, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    """The doubles from each of these lines to the next, or 0 if they make no tile."""
    start = design.strip(first)
    cdef Py_ssize_t step = design.line_stride
    if design.strips and last - first > 1:
        step = design.strips[first + 1].data - start.data
        # Separate arrays may lie evenly by chance, but the result's bits must not depend on that.
        if design.strips[last - 1].source != start.source:
            return 0
    return step // <Py_ssize_t>sizeof(double) if is_plain(start) else 0


cdef void add_strips(DenseDesign design, Chunk chunk, double* converted) noexcept nogil:
    """A product with one vector. Lines that lie apart make no tile, unless they are copied."""
    cdef Py_ssize_t k, first, length, longest = TILE_LINES * TILE_LENGTH
    for piece in range(pieces(chunk.end - chunk.begin, longest)):
        first = chunk.begin + piece * longest
        length = min(chunk.end - first, longest)
        for k in range(chunk.last - chunk.first):
            if not chunk.along and chunk.source[k] == 0:
                continue
            values = as_doubles(design.strips[chunk.first + k], first, length, converted)
            if chunk.along:
                chunk.target[k] += dot(length, values, chunk.source + first)
            else:
                axpy(length, chunk.source[k], values, chunk.target + first)


cdef object checked(indices, Py_ssize_t size):
    indices = np.ascontiguousarray(indices, np.intp)
    cdef Py_ssize_t count = len(indices)
    for index in (<Py_ssize_t*>address(indices))[:count]:
        if not 0 <= index < size:
            raise IndexError("no such row or column")
    return indices


cdef void add_tile(
    Chunk chunk, Py_ssize_t line, Py_ssize_t lines, Py_ssize_t first, Py_ssize_t length,
    const double* values, Py_ssize_t step,
) noexcept nogil:
    """The part of a chunk's product from `lines` of its lines, in `length` places from `first`."""
    cdef Py_ssize_t done = 0, longest = SHARED_LENGTH if chunk.width > 1 else length
    kernel = kernels.tile_dots if chunk.along else kernels.tile_axpys
    while done < length:
        tile, place = Tile(lines, min(length - done, longest), step, values + done), first + done
        source = Planes(<double*>chunk.source + (place if chunk.along else line), chunk.source_step)
        target = Planes(chunk.target + (line if chunk.along else place), chunk.target_step)
        kernel(tile, chunk.width, chunk.squares, source, target)
        done += tile.length
