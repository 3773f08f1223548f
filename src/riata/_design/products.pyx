"""X' S X and X' S Y for a dense X, in one pass, with a sum for each class of rows.

Bands of rows are converted, shifted and weighted in the cache, and handed to BLAS.
"""

from libc.math cimport sqrt

from riata._design.blocked cimport Band, add_triangle
from riata._design.dense cimport Strip, as_doubles, entry
from riata._kernels.blas cimport gemm, gemv, single_syrk
from riata._kernels.memory cimport address, pieces, prefetch, reserve
from riata._design.moments cimport heaviest_row

import numpy as np

cdef enum:
    MOST_ROWS = 2048
    MOST_CLASSES = 64
    FLOAT32_ROWS = 512  # that are summed in float32, before their sum joins the total in float64
    BAND_ENTRIES = 1 << 15  # so that a band stays in the cache
    KEPT_ENTRIES = BAND_ENTRIES  # of an X that is converted once, for all passes

MAX_CLASSES = MOST_CLASSES
FLOAT32_ERROR = (FLOAT32_ROWS + 4) / 2.0**24  # bounds an entry's error, over its columns' lengths


cdef class CrossProducts(Workspace):
    """With `shifted`, each column is less one of its own values, so a large mean cannot cancel.

    A given `shift` is used as it is. `in_float32` is for one class, and rounds only X' S X.
    """

    def __init__(
        self, DenseDesign design, weights, bint shifted, shift=None, bint in_float32=False,
    ):
        n, p, s = design.n_rows, design.n_columns, <double*>address(weights)
        self.design, self.weights, self.in_float32 = design, weights, in_float32
        self.shift = np.zeros(p) if shift is None else shift
        self.shifts = <double*>address(self.shift)
        reserve(self, &self.roots, n)
        for i in range(n):
            self.roots[i] = sqrt(s[i])
        if shifted and shift is None:
            choose_shifts(design, s, <double*>self.shifts)
        if n <= MOST_ROWS and n * p <= KEPT_ENTRIES and not in_float32:
            reserve(self, &self.whole, n * p + max(n, p))
            read_band(self, 0, n, NULL, self.whole + n * p, self.whole)

    def sums(self, targets, Runner runner, bint gram, classes=None):
        """The lower triangles (classes x p x p, or None) and products (classes x targets x p)."""
        cdef Py_ssize_t n_classes = 1 if classes is None else classes.max() + 1
        n, p = self.design.n_rows, self.design.n_columns
        # Each part has sums of its own, which must stay small beside its rows.
        n_parts = max(1, <Py_ssize_t>min(8.0, n / (16.0 * n_classes * p), <double>n * p * p / 2e8))
        self.band = min(n, MOST_ROWS, max(256, BAND_ENTRIES // p) * n_classes)
        if self.in_float32:
            self.band = min(self.band, FLOAT32_ROWS)

        def part(Py_ssize_t number):
            grams = np.zeros((n_classes, p, p)) if gram else None
            products = np.zeros((n_classes, len(targets), p))
            request = Request(
                len(targets), n_classes, <double*>address(targets), <int32_t*>address(classes),
                <double*>address(grams), <double*>address(products),
            )
            scratch = np.empty(self.scratch_size(request))
            cdef double* memory = <double*>address(scratch)
            with nogil:
                first, last = n * number // n_parts, n * (number + 1) // n_parts
                self.accumulate(request, first, last, memory, runner)
            return grams, products

        (grams, products), *others = runner.map(part, range(n_parts))
        for more_grams, more_products in others:
            products += more_products
            if gram:
                grams += more_grams
        return grams, products

    cdef Py_ssize_t scratch_size(self, Request request) noexcept nogil:
        """For a band of the targets and, unless it is kept, a line and a band of X in each type."""
        p = self.design.n_columns
        of_x = 0 if self.whole and not request.classes else max(self.band, p) + self.band * p
        of_x += (self.band + p) * p // 2 + 1 if self.in_float32 else 0
        return self.band * request.n_targets + of_x

    cdef int accumulate(
        self, Request request, Py_ssize_t first, Py_ssize_t last, double* scratch, Runner runner,
    ) except -1 nogil:
        """Add the rows from `first` up to `last` to the request's sums."""
        cdef int32_t places[MOST_ROWS]
        cdef int32_t starts[MOST_CLASSES + 1]
        n, p = self.design.n_rows, self.design.n_columns
        targets, line = scratch, scratch + self.band * request.n_targets
        for piece in range(pieces(last - first, self.band)):
            top = first + piece * self.band
            rows = min(last - top, self.band)
            sort_by_class(request, top, rows, places, starts)
            tile = self.whole
            if request.classes or not tile:
                tile = line + max(self.band, p)
                read_band(self, top, rows, places if request.classes else NULL, line, tile)
            for k in range(request.n_targets):
                for i in range(rows):
                    target = request.targets[k * n + top + i]
                    targets[k * rows + places[i]] = self.roots[top + i] * target
            for group in range(request.n_classes):
                runner.poll()
                add_rows(self, request, group, tile, targets, rows, starts + group)
        return 0


cdef void choose_shifts(DenseDesign design, const double* weights, double* shifts) noexcept:
    """The median of three rows that have weight: one outlier cannot spoil it."""
    cdef double values[3]
    cdef Py_ssize_t rows[3]
    n = design.n_rows
    for k in range(3):
        first, last = n * k // 3, n * (k + 1) // 3
        rows[k] = first + heaviest_row(last - first, weights + first)
        if weights[rows[k]] == 0:
            rows[k] = heaviest_row(n, weights)
    for j in range(design.n_columns):
        for k in range(3):
            line, position = (j, rows[k]) if design.by_columns else (rows[k], j)
            values[k] = entry(design.strip(line), position)
        shifts[j] = max(min(values[0], values[1]), min(max(values[0], values[1]), values[2]))


cdef void sort_by_class(
    Request request, Py_ssize_t top, Py_ssize_t rows, int32_t* places, int32_t* starts,
) noexcept nogil:
    """Give each row of a band its place, and each class the place of its first row."""
    cdef int32_t filled[MOST_CLASSES]
    for group in range(request.n_classes):
        filled[group] = 0
    for i in range(rows):
        group = request.classes[top + i] if request.classes else 0
        places[i] = filled[group]
        filled[group] += 1
    starts[0] = 0
    for group in range(request.n_classes):
        starts[group + 1] = starts[group] + filled[group]
    if request.classes:
        for i in range(rows):
            places[i] += starts[request.classes[top + i]]


cdef void read_band(
    CrossProducts source, Py_ssize_t top, Py_ssize_t rows, const int32_t* places, double* line,
    double* tile,
) noexcept nogil:
    """Fill `tile`, in X's own order, with sqrt(weight) (x - shift)."""
    p, roots, shifts = source.design.n_columns, source.roots + top, source.shifts
    if not source.design.by_columns:
        for i in range(rows):
            row, root = tile + p * (places[i] if places else i), roots[i]
            x = as_doubles(source.design.strip(top + i), 0, p, line)
            for j in range(p):
                row[j] = root * (x[j] - shifts[j])
        return
    for j in range(p):
        column, shift = tile + j * rows, shifts[j]
        x = as_doubles(source.design.strip(j), top, rows, line)
        prefetch_part(source.design.strip(min(j + 2, p - 1)), top, rows)
        if places:
            for i in range(rows):
                column[places[i]] = roots[i] * (x[i] - shift)
        else:
            for i in range(rows):
                column[i] = roots[i] * (x[i] - shift)


cdef inline void prefetch_part(Strip strip, Py_ssize_t top, Py_ssize_t rows) noexcept nogil:
    """A band has so little of each column that the hardware never picks up its stream."""
    for i in range(pieces(min(rows, 512), 8)):
        prefetch(strip.data + (top + 8 * i) * strip.stride)


cdef void add_rows(
    CrossProducts source, Request request, Py_ssize_t group, double* tile,
    const double* targets, Py_ssize_t rows, const int32_t* span,
) noexcept nogil:
    p, count = source.design.n_columns, span[1] - span[0]
    by_columns = source.design.by_columns
    if count == 0:
        return
    cdef char* op = b"T" if by_columns else b"N"
    ld = rows if by_columns else p
    tile += span[0] * (1 if by_columns else p)
    targets += span[0]
    products = request.products + group * request.n_targets * p
    if request.n_targets > 3:
        gemm(op, "N", p, request.n_targets, count, 1, tile, ld, targets, rows, products, p)
    else:
        height, width = count if by_columns else p, p if by_columns else count
        for k in range(request.n_targets):
            gemv(op, height, width, tile, ld, targets + k * rows, products + k * p)
    if request.grams and source.in_float32:
        add_in_float32(op, p, count, tile, ld, <float*>(tile + source.band * p), request.grams)
    elif request.grams:
        add_triangle(True, Band(tile, count, p, ld, by_columns), request.grams + group * p * p, p)


cdef void add_in_float32(
    char* op, int p, int rows, const double* tile, int ld, float* rounded, double* gram,
) noexcept nogil:
    """`rounded` has room for the tile, and after it for the tile's own Gram matrix."""
    cdef Py_ssize_t i, j, size = <Py_ssize_t>rows * p
    own = rounded + size
    for i in range(size):
        rounded[i] = <float>tile[i]
    single_syrk(op, p, rows, rounded, ld, 0, own, p)
    for j in range(p):
        for i in range(j * p + j, j * p + p):
            gram[i] += own[i]
