"""Compact copies of chosen columns of X, in float64 with 32-bit row numbers."""

from libc.string cimport memmove
from numpy cimport NPY_FLOAT64, NPY_INT32, NPY_INT64

from riata._kernels.memory cimport copy, extend, reserve, to_array

from scipy.sparse import csc_array


cdef class Columns(Workspace):
    """A growing CSC matrix. Copies from a dense design keep no row numbers."""

    def __init__(self, Py_ssize_t n_rows, bint sparse):
        self.n_rows, self.sparse, self.all_rows = n_rows, sparse, not sparse
        extend(self, &self.start, 0, 1)

    cdef int append(self, Py_ssize_t entries, double shift) except -1 nogil:
        """Make room for a column with `entries` non-zeros, which is to be stored less `shift`.

        A sparse column that is shifted or mostly non-zero gets every row, filled in as if zero.
        """
        cdef bint full = self.all_rows or shift != 0 or 2 * entries > self.n_rows
        first = self.start[self.count]
        last = first + (self.n_rows if full else entries)
        reserve(self, &self.start, self.count + 2)
        reserve(self, &self.values, last)
        if self.sparse:
            reserve(self, &self.rows, last)
        if self.sparse and full:
            for i in range(self.n_rows):
                self.rows[first + i], self.values[first + i] = i, -shift
        self.count += 1
        self.start[self.count] = last
        return 0

    cdef void keep(self, const uint8_t* kept) noexcept nogil:
        cdef int64_t first = 0
        count, self.count = self.count, 0
        for j in range(count):
            last, target = self.start[j + 1], self.start[self.count]
            if kept[j]:
                copy(last - first, self.values + first, self.values + target)
                if self.sparse:
                    memmove(self.rows + target, self.rows + first, (last - first) * sizeof(int32_t))
                self.count += 1
                self.start[self.count] = target + last - first
            first = last

    def to_matrix(self):
        entries = self.start[self.count]
        values = to_array(self.values, entries, NPY_FLOAT64)
        if not self.sparse:
            return values.reshape(self.count, self.n_rows).T
        rows = to_array(self.rows, entries, NPY_INT32)
        start = to_array(self.start, self.count + 1, NPY_INT64)
        return csc_array((values, rows, start), (self.n_rows, self.count))
