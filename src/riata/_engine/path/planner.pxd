from libc.stdint cimport uint8_t

from riata._engine.path.candidates cimport Candidates
from riata._kernels.memory cimport Workspace
from riata._engine.path.team cimport Block, Team
from riata._engine.quadratic.working_set cimport WorkingSet


cdef class Planner(Workspace):
    cdef Team team
    cdef WorkingSet working_set
    cdef tuple screens
    cdef Candidates entrants
    cdef Py_ssize_t n_attempted  # the alphas before this one have residuals
    cdef Py_ssize_t n_used       # units that are not zero, as of the last plan
    cdef Py_ssize_t pruned_size  # of the working set, when it was last pruned and filled again
    cdef bint has_untried        # units were admitted after the last solve
    cdef bint is_gradual         # as its team's method is
    cdef bint is_continuing      # the last plan was a scout by continuation
    cdef double scouting_alpha
    cdef double waypoint         # the last, on the way to the alpha of this index
    cdef Py_ssize_t waypoint_index
    cdef uint8_t* used           # by slot

    cdef int admit_initial(self) except -1 nogil
    cdef bint plan(self, Block* block) except -1 nogil
    cdef int admit_strongest(self) except -1 nogil
