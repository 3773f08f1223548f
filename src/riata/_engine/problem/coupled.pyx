"""Proximal Newton for a loss that couples rows, whose Hessian is a diagonal less a dense part.

The model has the exact Hessian, as a Gram matrix, wherever that costs no more than the steps that
it saves. On a large sparse working set it has the diagonal, centred, which bounds the Hessian.
"""

from libc.math cimport INFINITY

from riata._design.moments cimport Moments
from riata._engine.methods.method cimport Method
from riata._engine.problem.glm cimport Glm, step_cost
from riata._engine.problem.problem cimport Settings
from riata._engine.quadratic.coupled_triangle cimport CoupledTriangle
from riata._engine.quadratic.triangle cimport LARGEST_TRIANGLE

cdef double FIRST_PRICE = 30  # steps that an exact Hessian is worth, before any have been counted
cdef double PRICE_PER_STEP = 10  # for each that one alpha has taken without it


cdef class CoupledGlm(Glm):
    cdef CoupledTriangle gram
    cdef double price
    cdef Py_ssize_t n_rounds  # at this alpha

    cdef int set_up(self, Method method, Moments moments, Settings settings, coef_init) except -1:
        Glm.set_up(self, method, moments, settings, coef_init)
        _, weights, _ = self.predictor.owner
        family = self.predictor.family.with_weights(weights)
        self.model.gram = self.gram = CoupledTriangle(self.model.columns, family)
        return 0

    cdef int start(self) except -1 nogil:
        self.price = FIRST_PRICE
        return Glm.start(self)

    cdef int begin(self) except -1 nogil:
        self.n_rounds = 0
        choose_hessian(self)
        return Glm.begin(self)

    cdef int proceed(self) except -1 nogil:
        self.n_rounds += not self.gram.is_exact
        self.price = max(self.price, PRICE_PER_STEP * self.n_rounds)
        choose_hessian(self)
        return Glm.proceed(self)

    cdef int find_weights(self, double damping) except -1 nogil:
        Glm.find_weights(self, damping)
        return self.gram.move_to(self.predictor.rows, self.weights) if self.gram.is_exact else 0


cdef void choose_hessian(CoupledGlm glm) noexcept nogil:
    cdef bint is_exact = False
    if glm.working_set.columns is not None and glm.working_set.size <= LARGEST_TRIANGLE:
        margin = 1.5 if glm.gram.is_exact else 1  # so that the choice does not go back and forth
        is_exact = glm.gram.exact_cost(0) <= margin * glm.price * step_cost(glm)
    glm.must_refresh |= is_exact != glm.gram.is_exact
    if is_exact or glm.gram.is_exact:
        glm.model.gram_credit = INFINITY if is_exact else 0
    glm.gram.is_exact, glm.omits_coupling = is_exact, not is_exact
