from libc.stdint cimport uint8_t

from riata._engine.path.candidates cimport Candidates
from riata._engine.path.kkt cimport KktCheck
from riata._engine.path.selector cimport Selector


cdef class Planner(Selector):
    cdef tuple screens           # one for each problem
    cdef KktCheck check
    cdef Candidates candidates   # for admission
    cdef Py_ssize_t n_attempted  # the alphas before this one have residuals
    cdef Py_ssize_t n_used       # units that are not zero, as of the last plan
    cdef Py_ssize_t pruned_size  # of the working set, when it was last pruned and filled again
    cdef Py_ssize_t n_deferred   # the candidates that the last plan had no room for
    cdef bint has_untried        # units were admitted after the last solve
    cdef bint wants_scan
    cdef bint is_gradual         # as its team's method is
    cdef bint is_continuing      # the last plan was a scouting run at a waypoint
    cdef double waypoint         # the last larger alpha on the way to that of `waypoint_index`
    cdef Py_ssize_t waypoint_index
    cdef uint8_t* used           # by slot
