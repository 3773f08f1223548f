"""The one interface to X. Code outside this folder asks what X can do, never how it is stored.

A storage subclasses `Design`, sets its sizes, and implements `apply` and `gather`. Everything else
either follows from those two, and may be overridden for speed, or raises NotImplementedError.
One that `has_rows` also sets `sparse` or `has_dense_rows`. `_inputs.data` picks the storage.

products   `scan` (X' v), `multiply` (X w), `sums`, `submatrix`; `apply` in compiled code
gathers    `take`, `dense_columns`, `column_runs`, `selection`; `gather` in compiled code
rows       `bands`, `row_blocks`, `by_rows`, `used_by_rows`, `transposed`, `to_matrix`
moments    `moments.Moments(design, ...)`; `estimating` and `measuring` say how exact they are
Gram       `statistics.statistics_of(design, ...)`
traits     `sparse`, and the attributes at the top of the class
costs      `entries`, `pass_cost`, `gram_cost`, `gram_fits`, `copy_limit`, `mean_row_length`
"""

from riata._kernels.memory cimport address, extend, reserve

from functools import partial

import numpy as np

LARGEST_GRAM = 4096  # features in a dense Gram matrix of all of X, which is then 128 MiB
GRAM_BUDGET = 2**27  # entries in the Gram matrices of all folds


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
    """A matrix that is only read, so any number of threads may use it at once.

    `sparse` says that copies of its columns are sparse, and `entries` counts what a pass reads.
    """

    can_gather = True        # false where each column costs a product, so that none is copied
    dear_gathers = True      # so problems should share one working set, and gather together
    has_rows = False         # rows can be read, as Gram matrices and decompositions require
    has_row_order = False    # its rows are sparse, and `by_rows` makes no copy
    has_dense_rows = False   # in full, so BLAS makes Gram matrices, of working sets too
    in_memory = False        # so a copy of as many entries as X has is affordable
    calls_user_code = False  # which need not be safe in threads, and may use BLAS's own
    pass_cost = 1            # in passes over as many entries in memory

    cdef int apply(self, Product product, Batch batch) except -1 nogil:
        """Compute the product for each pair of vectors, and empty the batch."""
        raise NotImplementedError

    cdef int gather(
        self, Py_ssize_t count, const int32_t* features, const double* shifts, Columns out,
        Runner runner,
    ) except -1 nogil:
        """Append the columns `features`, each less its shift, to `out`."""
        raise NotImplementedError

    cdef Py_ssize_t column_entries(self, Py_ssize_t j) noexcept nogil:
        return self.n_rows

    cdef void view(self, Columns columns, Py_ssize_t first) noexcept nogil:
        """Become the gathered columns from `first` on, until they next grow.

        Only a design from `moments.empty_view` need do so. Any other already is its columns.
        """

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

    def dense_columns(self, features, shifts):
        """As `take`, but always an array."""
        columns = self.take(features, shifts)
        return columns.toarray() if self.sparse else columns

    def column_runs(self, features, least):
        """Slices of `features` that are small enough to copy, or that have `least` entries."""
        return [slice(None)]

    def selection(self):
        """A design that scores the columns gathered into it in place, or None to copy them."""
        return None

    def submatrix(self, features):
        """`X[:, features]`, for which only `submatrix[rows] @ coefs` is defined."""
        columns = self.take(features)
        return columns.tocsr() if self.sparse else columns

    def reads_every_entry(self, coefs):
        """Whether `multiply(coefs)` is sure to meet any NaN in X, by skipping no column."""
        return False

    def to_matrix(self):
        """X as an array or a CSC matrix, which may be the caller's own and must not be changed."""
        return self.take(np.arange(self.n_columns))

    def bands(self):
        """Pairs of a slice of rows and a design for them, which is small enough to copy."""
        return [(slice(None), self)]

    def row_blocks(self, features, height):
        """Pairs of a slice of `height` rows, and a copy of `X[rows][:, features]` as an array."""
        columns = Design.submatrix(self, features)
        for rows in slices(self.n_rows, height):
            yield rows, columns[rows].toarray() if self.sparse else columns[rows]

    def by_rows(self):
        """If it `has_rows`: X as a design that a `RowReader` can read, copied if need be."""
        raise NotImplementedError

    def used_columns(self):
        """The columns that have entries, if the empty ones are many enough to be worth dropping."""
        return None

    def narrowed(self, features):
        """A copy of these columns, which are in order, as a matrix that is stored as X is."""
        return self.take(features)

    def used_by_rows(self, wanted):
        """Some features, with all that are `wanted` or not empty, and `by_rows` for only those."""
        return np.arange(self.n_columns), self.by_rows()

    def transposed(self):
        """If it is `in_memory`: X', for products and gathers."""
        raise NotImplementedError

    def estimating(self):
        """The same matrix, with column variances that may be estimates, if those cost less."""
        return self

    def measuring(self):
        """The same matrix, with column variances that are exact."""
        return self

    def mean_row_square(self):
        """If it `has_row_order`: about the mean over rows of the sum of their squares."""
        raise NotImplementedError

    def mean_row_length(self):
        """If it `has_rows`: the entries in the row that an entry lies in, averaged over entries."""
        raise NotImplementedError

    def gram_cost(self, n_folds, budget):
        """What the Gram matrices of so many folds cost, in passes over X: infinite if too large.

        A cost that is known to exceed `budget` need not be worked out in full.
        """
        raise NotImplementedError

    def gram_fits(self, n_folds):
        """Whether there is room for a dense Gram matrix for each fold."""
        p = self.n_columns
        return p <= LARGEST_GRAM and p * p * n_folds <= GRAM_BUDGET

    def copy_limit(self, n_folds):
        """The columns in a working set past which Gram matrices should replace it, or None."""
        return None


class UncopiedSubmatrix:
    """For `Design.submatrix`, given a function that returns `submatrix[rows] @ coefs`."""

    def __init__(self, product):
        self.product = product

    def __getitem__(self, rows):
        return UncopiedSubmatrix(partial(self.product, rows))

    def __matmul__(self, coefs):
        return self.product(coefs)


def slices(length, step):
    return [slice(first, min(first + step, length)) for first in range(0, length, step)]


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
