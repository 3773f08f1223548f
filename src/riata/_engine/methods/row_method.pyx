"""A method for an L2 penalty that works on the loss itself, and reads X in place."""

from libc.math cimport INFINITY, log, pow

from riata._engine.methods.method cimport Budget, goal_of
from riata._kernels.memory cimport extend

cdef enum:
    TRIAL = 5  # iterations, before which the rate says little
    MOST_IDLE = 25  # iterations with no new low of the estimate, after which a check is due


class TooSlow(Exception):
    """At its measured rate, the method would cost more than the one that it was preferred to."""


cdef class RowMethod(Method):
    """Its `remaining` is an estimate of the duality gap."""

    def __init__(self, model, penalty, Predictor predictor, double patience, bint is_watched):
        Method.__init__(self, model, penalty)
        self.predictor, self.patience, self.is_watched = predictor, patience, is_watched
        self.is_gradual = True

    cdef int resize(self, Py_ssize_t size) except -1 nogil:
        """Of the quadratic model, only the point is used."""
        kept, self.model.size = min(self.model.size, size), size
        return extend(self.model, &self.model.coef, kept, size)

    cdef int resume(self, Budget budget) except -1 nogil:
        self.least, self.n_idle = INFINITY, 0
        if self.is_watched:
            budget.max_iter = min(budget.max_iter, self.n_iter + 1)
        return Method.resume(self, budget)

    cdef int restart(self, bint has_scores) except -1 nogil:
        """Called when `predictor` has been evaluated at a point that the method did not reach."""
        self.last_alpha = 0
        return 0

    cdef int finish(self) except -1 nogil:
        """Evaluate `predictor` at the point, with a dual point that has these `scores`."""
        raise NotImplementedError

    cdef void note(self, double remaining) noexcept nogil:
        """Take in the estimate after an iteration. Rounding may keep it above its goal."""
        if 0 < self.remaining < 1e308:
            ratio = min(max(remaining / self.remaining, 1e-4), 2.0)
            self.rate = ratio if self.n_iter < 2 else pow(self.rate, 0.7) * pow(ratio, 0.3)
        self.n_idle += 1
        if remaining < 0.99 * self.least:
            self.least, self.n_idle = remaining, 0
        self.remaining = remaining
        self.settled = self.n_idle >= MOST_IDLE or not remaining > goal_of(self)

    cdef double iterations_left(self) noexcept nogil:
        if self.settled:
            return 0
        return log(max(goal_of(self) / self.remaining, 1e-30)) / log(min(self.rate, 0.95))

    cdef int check_patience(self) except -1 nogil:
        """Early forecasts are poor, so they count only in proportion to the work done."""
        left = min(self.iterations_left(), 4.0 * self.n_iter)
        if self.n_iter >= TRIAL and self.n_iter + left > self.patience:
            give_up()
        return 0


cdef int give_up() except -1 with gil:
    raise TooSlow
