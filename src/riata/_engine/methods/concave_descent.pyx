"""Coordinate descent for a concave penalty, whose L1 weights are renewed after every iteration.

That is the local linear approximation of Zou and Li (2008). It creeps along flat valleys and away
from saddles, so each iteration is followed by a search along the way travelled in the last two:
the method of parallel tangents (Shah, Buehler and Kempthorne, 1964).
"""

from libc.math cimport INFINITY, fabs

from riata._engine.methods.descent cimport Descent
from riata._engine.quadratic.hessian cimport Hessian
from riata._kernels.memory cimport copy, reserve
from riata._kernels.simd cimport axpy

cdef double SCOUTING_DRIFT = 0.3


cdef class ConcaveDescent(Descent):
    """It has not settled while the weights move by more than `drift` of their largest value."""

    cdef double drift
    cdef double* trail[2]  # the coefficients and then the cache, one and two iterations ago
    cdef Py_ssize_t n_trails

    def __init__(self, model, penalty, double drift):
        Descent.__init__(self, model, penalty)
        self.drift = drift

    cdef int begin(self) except -1 nogil:
        self.penalty.reweight(self.model.coef)
        self.n_trails = 0
        return Descent.begin(self)

    cdef int iterate(self) except -1 nogil:
        form = self.model.form
        Descent.iterate(self)
        if self.model.form != form:
            self.n_trails = 0
        follow_trail(self, <Hessian>self.model.form)
        allowed = SCOUTING_DRIFT if self.budget.is_scouting else self.drift
        if self.penalty.reweight(self.model.coef) > allowed:
            self.settled = self.is_exact = False
        return 0


cdef int follow_trail(ConcaveDescent descent, Hessian hessian) except -1 nogil:
    size, older = descent.model.size, &descent.trail[descent.n_trails % 2]
    reserve(descent, older, size + hessian.stride)
    if descent.n_trails >= 2:
        axpy(size, -1, descent.model.coef, older[0])
        axpy(hessian.stride, -1, hessian.cache, older[0] + size)
        go_on(descent, hessian, older[0])
    copy(size, descent.model.coef, older[0])
    copy(hessian.stride, hessian.cache, older[0] + size)
    descent.n_trails += 1
    return 0


cdef void go_on(ConcaveDescent descent, Hessian hessian, const double* back) noexcept nogil:
    """Move against `back` in doubling steps while the objective falls, short of any kink."""
    cdef double room = INFINITY, step = 0.25
    for c in range(descent.model.size):
        w = descent.model.coef[c]
        if back[c] != 0:
            edge = descent.penalty.lower[c] if back[c] > 0 else descent.penalty.upper[c]
            room = min(room, (w - edge) / back[c], w / back[c] if w * back[c] >= 0 else INFINITY)
    value = objective(descent)
    while step < room:
        shift(descent, hessian, back, -step)
        last, value = value, objective(descent)
        if not value < last - 1e-14 * fabs(last):
            shift(descent, hessian, back, step)
            break
        descent.progress += last - value
        room, step = room - step, 2 * step


cdef inline double objective(ConcaveDescent descent) noexcept nogil:
    return descent.model.value() + descent.penalty.value(descent.model.coef)


cdef inline void shift(
    ConcaveDescent descent, Hessian hessian, const double* vector, double amount,
) noexcept nogil:
    axpy(descent.model.size, amount, vector, descent.model.coef)
    axpy(hessian.stride, amount, vector + descent.model.size, hessian.cache)
