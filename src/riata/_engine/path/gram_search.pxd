from libc.stdint cimport int32_t, uint8_t

from riata._engine.path.candidates cimport Candidates
from riata._engine.quadratic.gram cimport GramHessian
from riata._kernels.memory cimport Workspace
from riata._engine.problem.problem cimport Attempt
from riata._engine.problem.least_squares cimport NormalEquations
from riata._engine.path.team cimport Team


cdef class GramSearch(Workspace):
    cdef Team team
    cdef NormalEquations problem
    cdef GramHessian part
    cdef Candidates entrants
    cdef int32_t* suspects
    cdef object owner
    cdef Py_ssize_t n_features
    # By feature.
    cdef const double* matrix
    cdef const double* means
    cdef double* scores
    cdef double* weights  # of the L1 term, over alpha
    cdef uint8_t* may_enter
    # By slot.
    cdef double* held_scores
    cdef double* held_means

    cdef Attempt* solve(
        self, const double* scores, double square, double mean, double alpha, const double* start,
    ) except NULL nogil
