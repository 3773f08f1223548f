from riata._engine.problem.problem cimport Problem


cdef class SquaredLoss(Problem):
    cdef object owner
    cdef double* correction  # d, where the dual point is the residual at coef + d
    cdef double* curved
    cdef double correction_slope, correction_energy
    cdef double extent         # the size of the numbers that cancel in a score
    cdef double amplification  # of an error in the projected scores, by their inverse Hessian
    cdef double probed_amplification
    cdef size_t probed  # a checksum of the coordinates that it was measured for
    cdef bint is_given  # the Gram matrix is the data, so rounding in it hides nothing


cdef class LeastSquares(SquaredLoss):
    cdef const double* target
    cdef const double* weights
    cdef double* centred_target
    cdef double* target_means


cdef class NormalEquations(SquaredLoss):
    cdef const double* given_scores  # X' S y, centred, as features x outputs
    cdef double given_square         # y' S y, centred
    cdef const double* target_means
    cdef const double* means         # of X, by feature
    cdef double* slot_means
