from libc.math cimport fabs
from libc.stdint cimport uint8_t

from riata._engine.methods.anderson cimport Anderson
from riata._engine.methods.method cimport Method
from riata._kernels.memory cimport copy
from riata._penalties.coordinate cimport minimiser, term_change


cdef struct Tally:
    double decrease        # of the objective
    double entry_decrease  # the part of it from coordinates that were zero
    Py_ssize_t n_moved, n_flipped


cdef class Descent(Method):
    cdef Anderson anderson
    cdef tuple newtons      # one for each output
    cdef uint8_t* awake     # whether the next sweep visits each coordinate
    cdef double* before     # the coefficients before the last sweep
    cdef bint swept         # `Lanes` has done this iteration's sweep
    cdef Tally tally        # of the last sweep
    cdef Tally* tallies     # of each output's part in it
    cdef Py_ssize_t n_active
    cdef double last_decrease, rate, work

    cdef int sweep(self) except -1 nogil
    cdef double plan_newton(self) except -1 nogil
    cdef double newton_step(self) except -1 nogil


cdef inline double update(
    Descent descent, Py_ssize_t c, double curvature, double product, Tally* tally,
) noexcept nogil:
    """Minimise over coordinate c, given (H d)_c, and return how far it moved:

        w <- clip(soft_threshold(score + curvature w, l1) / (curvature + l2), lower, upper)
    """
    cdef double old = descent.model.coef[c], score = descent.model.slope[c] - product
    cdef double new = minimiser(descent.penalty, c, curvature, score + curvature * old)
    cdef double move = new - old, decrease
    # A zero whose score is well inside its L1 weight is skipped until the next check.
    descent.awake[c] = new != 0 or fabs(score) > 0.95 * descent.penalty.l1[c]
    if move != 0:
        descent.model.coef[c] = new
        decrease = move * (score - curvature * move / 2)
        decrease -= term_change(descent.penalty, c, old, new)
        tally.decrease += decrease
        tally.entry_decrease += decrease if old == 0 else 0
        tally.n_moved += 1
        tally.n_flipped += (old == 0) != (new == 0)
    return move


cdef inline void start_sweep(Descent descent) noexcept nogil:
    copy(descent.model.size, descent.model.coef, descent.before)
    descent.tally = Tally(0, 0, 0, 0)
