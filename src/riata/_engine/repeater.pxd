from riata._kernels.memory cimport Workspace
from riata._engine.problem.problem cimport Problem
from riata._engine.record cimport Summary


cdef struct Fits:  # each array has a row for each of `count` fits
    Py_ssize_t count
    double alpha
    const double* targets  # y, or X' y / n for a Gram matrix that was given
    const double* squares  # y' y / n, only for such a matrix
    const double* starts   # or NULL; they may be `coefs` itself
    double* coefs
    double* intercepts
    Summary* summaries


cdef class Repeater(Workspace):
    cdef Problem problem
    cdef Py_ssize_t n_features, target_size
    cdef double first_rate

    cdef int run(self, Fits fits) except -1 nogil
