from riata._engine.problem.problem cimport Problem
from riata._engine.record cimport Reason


cdef void watch_path(Problem problem) noexcept nogil
cdef void watch_alpha(Problem problem) noexcept nogil
cdef Reason stop_reason(Problem problem, bint is_interrupted) noexcept nogil
cdef int conclude(Problem problem, Reason reason) except -1 nogil
