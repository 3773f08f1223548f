"""Single rows of a stored design, in any order."""

from libc.stdint cimport int64_t

from riata._design.dense cimport DenseDesign
from riata._kernels.memory cimport address, prefetch as fetch_line, reserve
from riata._kernels.simd cimport line
from riata._design.sparse cimport SparseDesign

import numpy as np

cdef enum:
    PREFETCHED = 128  # entries


cdef class RowReader(Workspace):
    """A sparse design must be stored by rows."""

    def __init__(self, StoredDesign design):
        if design.sparse and design.by_columns:
            raise ValueError("the rows of a CSC matrix cannot be read in place")
        self.design = design
        self.longest = longest_row(design) if design.sparse else design.n_columns
        reserve(self, &self.values, self.longest)
        reserve(self, &self.indices, self.longest)

    cdef Line row(self, Py_ssize_t i) noexcept nogil:
        """Valid until the next call."""
        cdef Py_ssize_t count = self.design.n_columns, stride = self.design.item_size
        cdef const int32_t* indices = NULL
        if self.design.sparse:
            first = (<SparseDesign>self.design).start[i]
            count = (<SparseDesign>self.design).start[i + 1] - first
            indices = narrow(<SparseDesign>self.design, first, count, self.indices)
            data = self.design.data + first * stride
        elif self.design.by_columns:
            (<DenseDesign>self.design).read_across(i, 0, count, self.values)
            return line(count, indices, self.values)
        else:
            stride = (<DenseDesign>self.design).item_stride
            data = self.design.data + i * (<DenseDesign>self.design).line_stride
        if self.design.is_double and stride == sizeof(double):
            return line(count, indices, <const double*>data)
        self.design.read(data, stride, count, self.values)
        return line(count, indices, self.values)

    cdef void prefetch(self, Py_ssize_t i) noexcept nogil:
        """Ask for the start of a sparse row, which is otherwise a wait when rows come at random."""
        if self.design.sparse:
            first = (<SparseDesign>self.design).start[i]
            last = min((<SparseDesign>self.design).start[i + 1], first + PREFETCHED)
            index_size = 8 if (<SparseDesign>self.design).wide_indices else 4
            for entry in range(first, last, 8):
                fetch_line(self.design.data + entry * self.design.item_size)
                fetch_line(<const char*>(<SparseDesign>self.design).indices + entry * index_size)

    cdef void add_ahead(
        self, Line x, double amount, double* out, Py_ssize_t following, Py_ssize_t later,
    ) noexcept nogil:
        """For sparse rows: out += amount * x, which waits on no memory, and so has time to fetch.

        It asks for the `later` row, and for the entries of `out` that the `following` one uses.
        """
        start, indices = (<SparseDesign>self.design).start, (<SparseDesign>self.design).indices
        data, size, halves = self.design.data, self.design.item_size, <const int32_t*>indices
        index, value = x.index, x.value
        cdef Py_ssize_t i = 0, near = start[following], far = start[later]
        cdef Py_ssize_t n_near = start[following + 1] - near, n_far = start[later + 1] - far
        cdef Py_ssize_t step = 2 if (<SparseDesign>self.design).wide_indices else 1
        while i + 8 <= x.count:
            if i < n_far:
                fetch_line(data + (far + i) * size)
                fetch_line(halves + (far + i) * step)
            if i + 8 <= n_near:
                for k in range(8):  # half of a wide index will do, since a prefetch is only a hint
                    fetch_line(out + halves[(near + i + k) * step])
            for k in range(8):
                out[index[i + k]] += amount * value[i + k]
            i += 8
        fetch_line(data + (far + i) * size)
        fetch_line(halves + (far + i) * step)
        for k in range(i, x.count):
            out[index[k]] += amount * value[k]

    def count_entries(self, rows):
        """For each column, how many of these rows are not zero in it."""
        rows, counts = np.ascontiguousarray(rows, np.int64), np.zeros(self.design.n_columns)
        chosen, n, out = <int64_t*>address(rows), <Py_ssize_t>len(rows), <double*>address(counts)
        with nogil:
            for i in chosen[:n]:
                x = self.row(i)
                for k in range(x.count):
                    out[x.index[k] if x.index else k] += x.value[k] != 0
        return counts


cdef Py_ssize_t longest_row(SparseDesign design) noexcept:
    cdef Py_ssize_t longest = 0
    for i in range(design.n_rows):
        longest = max(longest, design.start[i + 1] - design.start[i])
    return longest


cdef inline const int32_t* narrow(
    SparseDesign design, int64_t first, Py_ssize_t count, int32_t* spare,
) noexcept nogil:
    if not design.wide_indices:
        return <const int32_t*>design.indices + first
    for k in range(count):
        spare[k] = (<const int64_t*>design.indices)[first + k]
    return spare
