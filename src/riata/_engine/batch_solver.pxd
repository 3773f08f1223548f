from riata._engine.path.driver cimport Driver
from riata._engine.path.gram_selector cimport GramSelector
from riata._engine.problem.problem cimport Problem
from riata._engine.record cimport Summary
from riata._kernels.memory cimport Workspace


cdef struct Fits:  # each array has a row for each of `count` fits
    Py_ssize_t count
    double alpha
    const double* targets  # y, or X' y / n for a Gram matrix that was given
    const double* squares  # y' y / n, only for such a matrix
    const double* starts   # or NULL; they may be `coefs` itself
    const double* factors  # or NULL; penalty factors in place of the problem's, for a Gram matrix
    double* coefs
    double* intercepts
    Summary* summaries


cdef class BatchSolver(Workspace):
    cdef Driver driver
    cdef Problem problem
    cdef BatchSolver fallback  # or None; it takes over where rounding stops this one
    cdef GramSelector selector  # or None, if the problem is held by rows
    cdef double convexity       # of the Gram matrix, or -1 until a fit needs it
    cdef Py_ssize_t n_features, target_size

    cdef int run(self, Fits fits) except -1 nogil
    cdef int fit_all(self, Fits fits) except -1 nogil
    cdef const double* exchange_gram(self, const double* matrix) noexcept nogil
