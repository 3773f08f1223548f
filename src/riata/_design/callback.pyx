"""A matrix that only Python code can reach, such as a linear operator or a Dask array."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from numpy cimport NPY_FLOAT64, NPY_INT32

from riata._design.columns cimport Columns
from riata._design.dense cimport DenseDesign
from riata._design.design cimport MULTIPLY, SCAN, Batch, Design, Product
from riata._kernels.memory cimport address, to_array
from riata._kernels.runner cimport Runner
from riata._design.sparse cimport SparseDesign

import numpy as np


cdef class CallbackDesign(Design):
    """A subclass overrides `scan`, `multiply`, `sums` and `take`, and the engine calls those.

    They may be called from several threads at once, and what they raise reaches the caller.
    `counts` has the number of entries in each column, and makes the design sparse.
    """

    cdef object counts_owner
    cdef const double* counts  # of each column's entries; NULL if all are full

    def __init__(self, shape, double gather_entries, counts=None):
        self.n_rows, self.n_columns = shape
        self.gather_entries, self.sparse = max(gather_entries, 1), counts is not None
        self.entries = <double>self.n_rows * self.n_columns
        if self.sparse:
            self.counts_owner = np.array(counts, np.float64).reshape(self.n_columns)
            self.counts, self.entries = <double*>address(self.counts_owner), np.sum(counts)

    def scan(self, vectors, runner=None):
        raise NotImplementedError

    def multiply(self, vectors, runner=None):
        raise NotImplementedError

    def sums(self, vectors, runner=None):
        raise NotImplementedError

    def take(self, features, shifts=None):
        raise NotImplementedError

    def selection(self):
        return Selection(self)

    def gram_cost(self, n_folds, budget):
        return INFINITY

    def scan_columns(self, vectors, features, shifts):
        """`vectors @ (X[:, features] - shifts)`, for columns that are not worth copying."""
        return self.scan(vectors)[:, features] - np.outer(vectors.sum(axis=1), shifts)

    def check_room(self, entries):
        """Raise if a working set cannot hold so many entries. Called before it grows."""

    cdef int apply(self, Product product, Batch batch) except -1 nogil:
        with gil:
            if product == MULTIPLY:
                return call_with(self.multiply, batch, self.n_columns, self.n_rows)
            method = self.scan if product == SCAN else self.sums
            return call_with(method, batch, self.n_rows, self.n_columns)

    cdef int gather(
        self, Py_ssize_t count, const int32_t* features, const double* shifts, Columns out,
        Runner runner,
    ) except -1 nogil:
        return gather_copy(self, count, features, shifts, out, runner) if count else 0

    cdef Py_ssize_t column_entries(self, Py_ssize_t j) noexcept nogil:
        return <Py_ssize_t>self.counts[j] if self.counts else self.n_rows


cdef class Selection(Design):
    """Stands for a design and for the columns last gathered from it, which it never copies."""

    cdef CallbackDesign whole
    cdef object features, shifts

    def __init__(self, CallbackDesign whole):
        self.whole, self.n_rows, self.gather_entries = whole, whole.n_rows, INFINITY

    cdef int gather(
        self, Py_ssize_t count, const int32_t* features, const double* shifts, Columns out,
        Runner runner,
    ) except -1 nogil:
        self.n_columns = count
        with gil:
            self.features = to_array(features, count, NPY_INT32)
            self.shifts = to_array(shifts, count, NPY_FLOAT64)
        return 0

    cdef int apply(self, Product product, Batch batch) except -1 nogil:
        with gil:
            return call_with(self.scan_chosen, batch, self.n_rows, self.n_columns)

    def scan_chosen(self, vectors, runner):
        return self.whole.scan_columns(vectors, self.features, self.shifts)


cdef int call_with(method, Batch batch, Py_ssize_t length, Py_ssize_t out_length) except -1:
    """Empty the batch: its sources are the rows of an argument, and its targets of the result."""
    cdef Py_ssize_t count = batch.count
    batch.count = 0
    if count == 0:
        return 0
    vectors = np.empty((count, length))
    values = <double*>address(vectors)
    for k in range(count):
        for i in range(length):
            values[k * length + i] = batch.sources[k].data[i * batch.sources[k].step]
    results = np.require(method(vectors, batch.runner), np.float64, ["C", "A", "E"])
    check_shape(results, (count, out_length))
    values = <double*>address(results)
    for k in range(count):
        for i in range(out_length):
            batch.targets[k].data[i * batch.targets[k].step] = values[k * out_length + i]
    return 0


cdef int gather_copy(
    CallbackDesign design, Py_ssize_t count, const int32_t* features, const double* shifts,
    Columns out, Runner runner,
) except -1 with gil:
    cdef Design stored
    cdef Py_ssize_t entries = out.start[out.count]
    for k in range(count):
        entries += design.column_entries(features[k])
    design.check_room(entries)
    block = design.take(to_array(features, count, NPY_INT32))
    in_order = np.arange(count, dtype=np.int32)
    check_shape(block, (design.n_rows, count))
    if design.sparse:
        stored = SparseDesign(block.data, block.indices, block.indptr, block.shape)
    else:
        stored = DenseDesign(block)
    return stored.gather(count, <int32_t*>address(in_order), shifts, out, runner)


cdef int check_shape(result, expected) except -1:
    if result.shape != expected:
        raise ValueError(f"X gave a result of shape {result.shape}, not {expected}")
    return 0
