from riata._engine.methods.anderson cimport Anderson
from riata._engine.problem.rows cimport RowProblem


cdef class Glm(RowProblem):
    cdef Anderson anderson
    cdef double* origin      # the intercepts and coefficients before a step, and after it
    cdef double* point
    cdef double* metric
    cdef double* imbalance   # the model's step for the intercepts alone
    cdef double* steps       # those of the certificate: the sum of all, and then the first alone
    cdef Py_ssize_t n_steps
    cdef double damping, stale_work, rate, last_progress
    cdef bint is_fresh, must_refresh
    cdef bint omits_coupling  # the model does, of outputs or of rows, and so converges linearly


cdef double step_cost(Glm glm) noexcept nogil
