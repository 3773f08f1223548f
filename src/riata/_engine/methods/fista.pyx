"""Proximal gradient descent (ISTA), and the same with Nesterov's momentum (FISTA).

Beck and Teboulle (2009), with the gradient restart of O'Donoghue and Candes (2015). The step is
taken in the metric L diag(H), so the units of a column do not matter, and L is backtracked.
"""

from libc.math cimport sqrt

from riata._engine.methods.method cimport Method, goal_of
from riata._engine.quadratic.hessian cimport Hessian
from riata._engine.quadratic.quadratic cimport update_caches, update_scores
from riata._kernels.memory cimport copy, reserve

cdef enum:
    FIRST_CHECK = 8

cdef double NEGLIGIBLE = 0.01  # of a run's progress: a last fifth that makes no more ends the run
cdef double SUDDEN = 0.003  # and one step that makes no more ends a scouting run in its first steps


cdef class Ista(Method):
    cdef bint accelerated
    cdef double lipschitz, momentum, recent
    cdef Py_ssize_t n_steps, next_check, recent_start
    cdef double* previous         # the last iterate
    cdef double* previous_scores
    cdef double* ahead            # the point that momentum leads to
    cdef double* ahead_scores
    cdef double* metric

    def __cinit__(self):
        self.is_gradual = True

    cdef int resize(self, Py_ssize_t size) except -1 nogil:
        self.lipschitz = self.lipschitz if self.model.size else 1  # a new problem starts afresh
        reserve(self, &self.previous, size)
        reserve(self, &self.previous_scores, size)
        reserve(self, &self.ahead, size)
        reserve(self, &self.ahead_scores, size)
        reserve(self, &self.metric, size)
        return Method.resize(self, size)

    cdef int begin(self) except -1 nogil:
        self.lipschitz, self.momentum, self.recent = max(self.lipschitz, 1.0), 1, 0
        self.n_steps, self.next_check, self.recent_start = 0, FIRST_CHECK, FIRST_CHECK // 2
        return Method.begin(self)

    cdef int iterate(self) except -1 nogil:
        this = <void*>self.model
        update_scores(&this, 1)
        look_ahead(self)
        self.lipschitz = max(0.98 * self.lipschitz, 1.0)  # curvature falls as the support shrinks
        # On well-conditioned data, scouting is too short to be a reason for a Gram matrix.
        if self.n_steps >= FIRST_CHECK or not self.budget.is_scouting:
            self.model.weigh_gram(self.model.size // 2, 1, self.n_steps)
        while not try_step(self, <Hessian>self.model.form):
            self.model.batch.runner.poll()
        account(self)
        return 0


cdef class Fista(Ista):
    def __cinit__(self):
        self.accelerated = True


cdef void look_ahead(Ista method) noexcept nogil:
    """Scores are affine in the point, so those of the point ahead cost no product."""
    t = method.momentum
    method.momentum = (1 + sqrt(1 + 4 * t * t)) / 2 if method.accelerated else 1
    beta = (t - 1) / method.momentum
    for c in range(method.model.size):
        w, score = method.model.coef[c], method.model.scores[c]
        method.ahead[c], method.ahead_scores[c] = w, score
        if beta > 0:
            method.ahead[c] += beta * (w - method.previous[c])
            method.ahead_scores[c] += beta * (score - method.previous_scores[c])
    copy(method.model.size, method.model.coef, method.previous)
    copy(method.model.size, method.model.scores, method.previous_scores)


cdef bint try_step(Ista method, Hessian hessian) except -1 nogil:
    """Step from the point ahead. If the metric was too small for that move, raise it and fail."""
    cdef double curvature = 0, allowed = 0, size = 0
    for c in range(method.model.size):
        method.metric[c] = method.lipschitz * hessian.diagonal[c]
        move = method.ahead_scores[c] / method.metric[c] if method.metric[c] > 0 else 0
        method.model.coef[c] = method.ahead[c] + move
    method.penalty.prox(method.metric, method.model.coef)
    this, method.model.has_scores = <void*>method.model, False
    update_caches(&this, 1)
    update_scores(&this, 1)
    for c in range(method.model.size):
        move = method.model.coef[c] - method.ahead[c]
        curvature += move * (method.ahead_scores[c] - method.model.scores[c])
        allowed += move * method.metric[c] * move
        size += method.model.coef[c] * method.metric[c] * method.model.coef[c]
    if not curvature > allowed or allowed <= 1e-28 * size:  # a move that small is rounding
        return True
    method.lipschitz *= 1.2 * min(curvature / allowed, 1e3)
    return False


cdef void account(Ista method) noexcept nogil:
    """Restart momentum that points uphill, and settle at intervals that grow with the run."""
    cdef double uphill = 0, decrease = -method.penalty.change(method.previous, method.model.coef)
    for c in range(method.model.size):
        move = method.model.coef[c] - method.previous[c]
        decrease += move * (method.model.scores[c] + method.previous_scores[c]) / 2
        uphill += move * method.metric[c] * (method.ahead[c] - method.model.coef[c])
    if uphill > 0:
        method.momentum = 1
    method.n_steps += 1
    method.progress += decrease
    if method.n_steps > method.recent_start:
        method.recent += abs(decrease)
    if method.budget.is_scouting and method.n_steps < FIRST_CHECK:
        method.settled = method.n_steps > 1 and abs(decrease) <= SUDDEN * method.progress
    if method.n_steps == method.next_check:
        # At the worst rate, 1/k, the latest fifth of a run gains a quarter of what is left. The
        # margin beyond that is for directions so flat that their descent has hardly begun.
        method.remaining = 300 * method.recent
        method.settled = method.budget.share == 0 or method.remaining <= goal_of(method)
        method.settled |= method.recent <= NEGLIGIBLE * method.progress
        method.recent = 0
        method.recent_start = method.n_steps
        method.next_check += max(FIRST_CHECK // 2, method.n_steps // 4)
