from riata._engine.methods.lanes cimport Lanes
from riata._kernels.memory cimport item_at
from riata._engine.problem.problem cimport Problem
from riata._engine.quadratic.working_set cimport WorkingSet


cdef struct Block:  # the alphas from `first` up to `last`
    const double* alphas
    Py_ssize_t first, last


ctypedef int (*Observer)(void* context, Problem problem) except -1 nogil


cdef class Team:
    cdef WorkingSet working_set
    cdef tuple problems
    cdef Py_ssize_t size
    cdef Lanes lanes
    cdef Observer observer
    cdef void* observer_context
    cdef bint stopped

    cdef int grow(self) except -1 nogil
    cdef int solve(self, Py_ssize_t index, double alpha) except -1 nogil
    cdef int scout(self, Py_ssize_t index, double alpha, Py_ssize_t most_iter) except -1 nogil
    cdef int conclude_short(self, Problem problem, Py_ssize_t index) except -1 nogil
    cdef int find_residuals(self, Py_ssize_t first, Py_ssize_t last) except -1 nogil


cdef inline void* member(Team team, Py_ssize_t i) noexcept nogil:
    return item_at(team.problems, i)
