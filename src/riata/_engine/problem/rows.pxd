from riata._engine.predictor cimport Predictor
from riata._engine.problem.dual_point cimport DualPoint
from riata._engine.problem.problem cimport Problem


cdef class RowProblem(Problem):
    cdef Predictor predictor
    cdef DualPoint dual
    cdef double* weights  # the rows' curvatures, with a floor, for outputs that do not interact
    cdef double intercept_norm

    cdef int find_weights(self, double damping) except -1 nogil
    cdef int find_scores(self, const double* theta, double* scores) except -1 nogil
    cdef int find_rounding(self, const double* column_norms) except -1 nogil
