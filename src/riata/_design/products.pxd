from libc.stdint cimport int32_t

from riata._design.dense cimport DenseDesign
from riata._kernels.memory cimport Workspace
from riata._kernels.runner cimport Runner


cdef struct Request:
    Py_ssize_t n_targets, n_classes
    const double* targets   # targets x rows
    const int32_t* classes  # of the rows; NULL for one class
    double* grams           # classes x p x p, or NULL
    double* products        # classes x targets x p


cdef class CrossProducts(Workspace):
    cdef DenseDesign design
    cdef readonly object shift, weights
    cdef const double* shifts
    cdef double* roots
    cdef double* whole  # the one band of a small X, or NULL
    cdef Py_ssize_t band
    cdef bint in_float32

    cdef Py_ssize_t scratch_size(self, Request request) noexcept nogil
    cdef int accumulate(
        self, Request request, Py_ssize_t first, Py_ssize_t last, double* scratch, Runner runner,
    ) except -1 nogil
