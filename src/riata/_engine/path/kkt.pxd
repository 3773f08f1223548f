from riata._engine.path.candidates cimport Candidates
from riata._kernels.memory cimport Workspace
from riata._engine.problem.problem cimport Attempt
from riata._engine.path.team cimport Block, Team
from riata._engine.quadratic.working_set cimport WorkingSet


cdef class Verifier(Workspace):
    cdef Team team
    cdef tuple screens
    cdef Candidates suspects
    cdef WorkingSet copies  # of some suspects' columns
    cdef double* scores

    cdef bint find_suspects(self, Block block, double budget) except -1 nogil
    cdef int try_suspects(self, Block block, Candidates entrants) except -1 nogil
    cdef double largest_outside(self, Attempt* attempt) except -1 nogil
