from riata._engine.quadratic.quadratic cimport Quadratic
from riata._kernels.memory cimport Workspace
from riata._penalties.penalty cimport Penalty


cdef struct Budget:  # when a run of iterations is to end, so that the certificate can be checked
    double error          # once the estimate of the remaining error is this small,
    double share          # or is this share of the progress made,
    Py_ssize_t max_iter   # or the count of iterations has reached this
    bint is_scouting      # the run only shows which features are missing, so it need not be exact


cdef class Method(Workspace):
    cdef Quadratic model
    cdef Penalty penalty
    cdef Budget budget
    cdef Py_ssize_t n_iter
    cdef double progress    # by which the objective has fallen since `begin`
    cdef double remaining   # an estimate of how much further it can fall
    cdef bint settled       # a check is due
    cdef bint is_exact      # the last iteration solved for the active set directly
    cdef bint is_gradual    # it is slow to make coefficients zero, and to take in a late one

    cdef int iterate(self) except -1 nogil
    cdef void reset(self) noexcept nogil
    cdef int resize(self, Py_ssize_t size) except -1 nogil
    cdef int forget_factors(self) except -1 nogil
    cdef int begin(self) except -1 nogil
    cdef int resume(self, Budget budget) except -1 nogil
    cdef bint can_be_exact(self) noexcept nogil
    cdef double factored_degrees(self) except -2 nogil


cdef inline double goal_of(Method method) noexcept nogil:
    return max(method.budget.error, method.budget.share * method.progress)
