from riata._engine.problem.problem cimport Problem


cdef int certify(Problem problem, double largest_scaling) except -1 nogil
