"""An iterative method, which lowers the model plus the penalty on a budget and reports progress.

It never judges its own answer: `certificate` and `stopping` do that for every method.
"""

from riata._kernels.interface cimport require


cdef class Method(Workspace):
    """A subclass must define `iterate`, and extends the rest where it has state of its own."""

    def __init__(self, Quadratic model, Penalty penalty):
        require(self, "iterate", <void*>self.iterate != <void*>Method.iterate)
        self.model, self.penalty = model, penalty

    cdef int iterate(self) except -1 nogil:
        """Improve the model's `coef`, add to `progress`, and set `remaining` and `settled`."""
        return 0

    cdef void reset(self) noexcept nogil:
        """Drop what has been learnt, so that no fit depends on the one before."""
        self.model.size, self.model.gram_credit = 0, 0

    cdef int resize(self, Py_ssize_t size) except -1 nogil:
        return self.model.resize(size)

    cdef int forget_factors(self) except -1 nogil:
        """Called when the Hessian, or the order of its coordinates, is no longer the same."""
        return 0

    cdef int begin(self) except -1 nogil:
        """Called when the model, alpha or `coef` has changed."""
        self.progress, self.remaining, self.is_exact = 0, 1e308, False
        return self.model.begin()

    cdef int resume(self, Budget budget) except -1 nogil:
        """Called before each run of iterations."""
        self.budget, self.settled = budget, False
        return 0

    cdef bint can_be_exact(self) noexcept nogil:
        return False

    cdef double factored_degrees(self) except -2 nogil:
        """The degrees of freedom, if the method's own factors give them cheaply, or else -1."""
        return -1
