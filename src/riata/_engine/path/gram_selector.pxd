from libc.stdint cimport int32_t

from riata._engine.path.candidates cimport Candidates
from riata._engine.path.selector cimport Selector
from riata._engine.problem.least_squares cimport NormalEquations
from riata._engine.quadratic.gram cimport GramHessian


cdef class GramSelector(Selector):
    cdef NormalEquations problem
    cdef GramHessian part
    cdef Candidates violators
    cdef Py_ssize_t index  # of the alpha that `violators` are for
    cdef object owner
    # By feature.
    cdef const double* matrix
    cdef double* weights  # of the L1 term, over alpha; infinite for a constant column
    cdef int32_t* shortlist
    cdef double* inverse_factor  # of the matrix, if `convexity` has found it positive

    cdef double convexity(self) except -1 nogil
    cdef void guess(self, double* coef) noexcept nogil
