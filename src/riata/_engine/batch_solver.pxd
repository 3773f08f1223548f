from riata._engine.path.driver cimport Driver
from riata._engine.problem.problem cimport Problem
from riata._engine.record cimport Summary
from riata._kernels.memory cimport Workspace


cdef struct Fits:  # each array has a row for each of `count` fits
    Py_ssize_t count
    double alpha
    const double* targets  # y, or X' y / n for a Gram matrix that was given
    const double* squares  # y' y / n, only for such a matrix
    const double* starts   # or NULL; they may be `coefs` itself
    double* coefs
    double* intercepts
    Summary* summaries


cdef class BatchSolver(Workspace):
    cdef Driver driver
    cdef Problem problem
    cdef BatchSolver fallback  # or None; it takes over where rounding stops this one
    cdef Py_ssize_t n_features, target_size

    cdef int run(self, Fits fits) except -1 nogil
    cdef int fit_all(self, Fits fits) except -1 nogil
