"""A method for an L2 penalty that works on the loss itself, and reads X in place."""

from libc.math cimport log, pow

from riata._engine.methods.method cimport goal_of

cdef enum:
    TRIAL = 5  # iterations, before which the rate says little


class TooSlow(Exception):
    """At its measured rate, the method would cost more than the one that it was preferred to."""


cdef class RowMethod(Method):
    """Its `remaining` is an estimate of the duality gap."""

    def __init__(self, model, penalty, Predictor predictor, double patience):
        Method.__init__(self, model, penalty)
        self.predictor, self.patience, self.is_gradual = predictor, patience, True

    cdef int restart(self, bint has_scores) except -1 nogil:
        """Called when `predictor` has been evaluated at a point that the method did not reach."""
        self.last_alpha = 0
        return 0

    cdef int finish(self) except -1 nogil:
        """Evaluate `predictor` at the point, with a dual point that has these `scores`."""
        raise NotImplementedError

    cdef void note(self, double remaining) noexcept nogil:
        """Take in the estimate after an iteration."""
        if self.remaining < 1e308:
            ratio = min(max(remaining / self.remaining, 1e-4), 2.0)
            self.rate = ratio if self.n_iter < 2 else pow(self.rate, 0.7) * pow(ratio, 0.3)
        self.remaining, self.settled = remaining, not remaining > goal_of(self)

    cdef double iterations_left(self) noexcept nogil:
        if self.settled:
            return 0
        return log(max(goal_of(self) / self.remaining, 1e-30)) / log(min(self.rate, 0.95))

    cdef int check_patience(self) except -1 nogil:
        """Early forecasts are poor, so they count only in proportion to the work done."""
        if self.n_iter >= TRIAL and not self.settled:
            if self.n_iter + min(self.iterations_left(), 4.0 * self.n_iter) > self.patience:
                give_up()
        return 0


cdef int give_up() except -1 with gil:
    raise TooSlow
