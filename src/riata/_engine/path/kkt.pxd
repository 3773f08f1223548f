from riata._engine.path.candidates cimport Candidates
from riata._kernels.memory cimport Workspace
from riata._engine.problem.history cimport Attempt
from riata._engine.path.team cimport Block, Team
from riata._engine.quadratic.working_set cimport WorkingSet


cdef class KktCheck(Workspace):
    cdef Team team
    cdef tuple screens
    cdef Candidates undecided  # the units that screening could not rule out
    cdef WorkingSet copies  # of some of their columns
    cdef double* scores

    cdef bint list_undecided(self, Block block, double budget) except -1 nogil
    cdef int list_violators(self, Block block, Candidates violators) except -1 nogil
    cdef double largest_outside(self, Attempt* attempt) except -1 nogil
