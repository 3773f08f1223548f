from libc.stdint cimport int32_t, uint8_t

from riata._design.columns cimport Columns
from riata._kernels.memory cimport Vector, Workspace
from riata._kernels.runner cimport Runner


cdef enum Product:
    SCAN      # each target = X' source
    MULTIPLY  # each target = X source
    SUMS      # as SCAN, for three sources, with X squared for the third


cdef class Batch(Workspace):
    cdef Runner runner
    cdef Py_ssize_t count
    cdef Vector* sources
    cdef Vector* targets
    cdef double* packed  # scratch for the design
    cdef Py_ssize_t n_narrowed
    cdef uint8_t* wanted

    cdef int add(
        self, const double* source, Py_ssize_t source_step, double* target, Py_ssize_t target_step,
    ) except -1 nogil
    cdef uint8_t* narrow(self, Py_ssize_t n_columns) except NULL nogil


cdef class Design:
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly double entries
    cdef readonly bint sparse
    cdef double gather_entries  # how much a gather should take at once

    cdef int apply(self, Product product, Batch batch) except -1 nogil
    cdef int gather(
        self, Py_ssize_t count, const int32_t* features, const double* shifts, Columns out,
        Runner runner,
    ) except -1 nogil
    cdef Py_ssize_t column_entries(self, Py_ssize_t j) noexcept nogil

    # Only for a design that views gathered columns.
    cdef void view(self, Columns columns, Py_ssize_t first) noexcept nogil
