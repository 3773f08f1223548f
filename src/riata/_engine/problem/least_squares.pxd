from riata._engine.problem.problem cimport Problem


cdef class SquaredLoss(Problem):
    cdef object owner
    cdef double* target_means
    cdef double* correction  # d, where the dual point is the residual at coef + d
    cdef double* curved
    cdef double correction_slope, correction_energy, extent
    cdef double amplification  # of an error in the projected scores, by their inverse Hessian
    cdef double probed_amplification
    cdef size_t probed  # a checksum of the coordinates that it was measured for
    cdef public bint is_given  # the Gram matrix is the data, so rounding in it hides nothing


cdef class LeastSquares(SquaredLoss):
    cdef const double* target
    cdef const double* weights
    cdef double* centred_target


cdef class NormalEquations(SquaredLoss):
    cdef const double* means
    cdef const double* given_scores
    cdef const double* given_means
    cdef double given_square


cdef double centre(Py_ssize_t n, const double* weights, double* y) noexcept nogil
