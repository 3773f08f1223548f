from riata._engine.methods.anderson cimport Anderson
from riata._engine.problem.dual_point cimport DualPoint
from riata._engine.problem.predictor cimport Predictor
from riata._engine.problem.problem cimport Problem


cdef class Glm(Problem):
    cdef Predictor predictor
    cdef Anderson anderson
    cdef double* weights     # of the model
    cdef double* origin      # the intercepts and coefficients before a step, and after it
    cdef double* point
    cdef double* metric
    cdef double* imbalance   # the model's step for the intercepts alone
    cdef DualPoint dual
    cdef double* steps       # those of the certificate: the sum of all, and then the first alone
    cdef Py_ssize_t n_steps
    cdef double damping, stale_work, rate, last_progress, intercept_norm
    cdef bint is_fresh, must_refresh
