"""Reads a few columns of a CSR matrix, at a cost that does not grow with its width."""

cimport cython
from libc.stdint cimport int32_t, int64_t

import numpy as np

ctypedef fused index:
    int32_t
    int64_t

cdef enum:
    SEARCHES = 32  # that advance together, so that their loads overlap


@cython.boundscheck(False)
@cython.wraparound(False)
def dense_columns(
    const double[::1] values, const index[::1] indices, const index[::1] start,
    const Py_ssize_t[::1] columns,
):
    """`matrix[:, columns]` as an array, from the arrays of a CSR matrix whose rows are sorted."""
    picked = np.zeros((len(start) - 1, len(columns)))
    cdef double[:, ::1] out = picked
    cdef Py_ssize_t row, first
    for row in range(out.shape[0]):
        if start[row] == start[row + 1]:
            continue
        for first in range(0, out.shape[1], SEARCHES):
            search(
                start[row + 1] - start[row], &values[start[row]], &indices[start[row]],
                min(out.shape[1] - first, SEARCHES), &columns[first], &out[row, first],
            )
    return picked


cdef inline void search(
    Py_ssize_t length, const double* values, const index* indices, Py_ssize_t count,
    const Py_ssize_t* columns, double* out,
) noexcept nogil:
    """Binary searches of one row, with no branch that depends on the data."""
    cdef Py_ssize_t places[SEARCHES]
    cdef Py_ssize_t k, half
    for k in range(count):
        places[k] = 0
    while length > 1:
        half = length // 2
        length -= half
        for k in range(count):
            places[k] += half * (indices[places[k] + half] <= columns[k])
    for k in range(count):
        out[k] = values[places[k]] if indices[places[k]] == columns[k] else 0
