"""The one interface through which the engine touches X."""

from riata._kernels.memory cimport address, extend, reserve

import numpy as np


cdef class Batch(Workspace):
    """Pairs of vectors that share one pass over a design. `Design.apply` empties it."""

    def __init__(self, Runner runner):
        self.runner = runner

    cdef int add(
        self, const double* source, Py_ssize_t source_step, double* target, Py_ssize_t target_step,
    ) except -1 nogil:
        reserve(self, &self.sources, self.count + 1)
        reserve(self, &self.targets, self.count + 1)
        self.sources[self.count] = Vector(<double*>source, source_step)
        self.targets[self.count] = Vector(target, target_step)
        self.n_narrowed = self.n_narrowed if self.count else 0
        self.count += 1
        return 0

    cdef uint8_t* narrow(self, Py_ssize_t n_columns) except NULL nogil:
        """The pair last added is a scan that needs only the columns that the caller marks here.

        If all pairs are so narrowed, a design may give NaN for the columns that none has marked.
        """
        extend(self, &self.wanted, n_columns if self.n_narrowed else 0, n_columns)
        self.n_narrowed += 1
        return self.wanted


cdef class Design:
    """A matrix that is only read, so any number of threads may use it at once."""

    cdef int apply(self, Product product, Batch batch) except -1 nogil:
        return 0

    cdef int gather(
        self, Py_ssize_t count, const int32_t* features, const double* shifts, Columns out,
        Runner runner,
    ) except -1 nogil:
        """Append the columns `features`, each less its shift, to `out`."""
        return 0

    cdef Py_ssize_t column_entries(self, Py_ssize_t j) noexcept nogil:
        return self.n_rows

    cdef void view(self, Columns columns, Py_ssize_t first) noexcept nogil:
        """Become the columns from `first` on. Valid until they next grow."""

    def scan(self, vectors, Runner runner=None):
        """`vectors @ X`, for a 2-D array with one vector of length n in each row."""
        return product_with(self, SCAN, vectors, self.n_rows, self.n_columns, runner)

    def multiply(self, vectors, Runner runner=None):
        """`vectors @ X.T`, for a 2-D array with one vector of length p in each row."""
        return product_with(self, MULTIPLY, vectors, self.n_columns, self.n_rows, runner)

    def sums(self, vectors, Runner runner=None):
        """As `scan`, for three vectors, with X squared for the third."""
        return product_with(self, SUMS, vectors, self.n_rows, self.n_columns, runner)

    def column_sizes(self):
        """The number of stored entries in each column."""
        sizes = np.empty(self.n_columns)
        values = <double*>address(sizes)
        for j in range(self.n_columns):
            values[j] = self.column_entries(j)
        return sizes

    def take(self, features, shifts=None):
        """`X[:, features] - shifts` in float64, for distinct features; CSC if X is sparse."""
        features = np.require(features, np.int32, ["C", "A", "E"])
        cdef Py_ssize_t count = len(features)
        shifts = np.require(np.zeros(count) if shifts is None else shifts, float, ["C", "A", "E"])
        if count and not 0 <= features.min() <= features.max() < self.n_columns:
            raise IndexError("no such column")
        columns, runner = Columns(self.n_rows, self.sparse), Runner()
        chosen, offsets = <int32_t*>address(features), <double*>address(shifts)
        with nogil:
            self.gather(count, chosen, offsets, columns, runner)
        return columns.to_matrix()


cdef object product_with(
    Design design, Product product, vectors, Py_ssize_t length, Py_ssize_t out_length,
    Runner runner,
):
    vectors = np.require(vectors, np.float64, ["C", "A", "E"])  # Dask's may be unaligned
    if vectors.ndim != 2 or vectors.shape[1] != length:
        raise ValueError(f"expected vectors of length {length}, not shape {vectors.shape}")
    out = np.empty((len(vectors), out_length))
    sources, targets = <double*>address(vectors), <double*>address(out)
    cdef Batch batch = Batch(runner or Runner())
    for k in range(len(vectors)):
        batch.add(sources + k * length, 1, targets + k * out_length, 1)
    with nogil:
        design.apply(product, batch)
    return out
