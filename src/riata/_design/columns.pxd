from libc.stdint cimport int32_t, int64_t, uint8_t

from riata._kernels.memory cimport Workspace
from riata._kernels.simd cimport Line, line


cdef class Columns(Workspace):
    cdef Py_ssize_t n_rows, count
    cdef bint sparse, all_rows
    cdef int64_t* start
    cdef int32_t* rows
    cdef double* values
    cdef int64_t* cursors  # scratch for a design that fills many columns at once
    cdef int32_t* slots
    cdef void* finds

    cdef int append(self, Py_ssize_t entries, double shift) except -1 nogil
    cdef void keep(self, const uint8_t* kept) noexcept nogil


cdef inline bint is_full(Columns columns, Py_ssize_t j) noexcept nogil:
    return columns.start[j + 1] - columns.start[j] == columns.n_rows


cdef inline Line column(Columns columns, Py_ssize_t j) noexcept nogil:
    cdef int64_t first = columns.start[j]
    cdef int32_t* rows = NULL if is_full(columns, j) else columns.rows + first
    return line(columns.start[j + 1] - first, rows, columns.values + first)
