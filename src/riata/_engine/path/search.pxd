from riata._design.design cimport Batch
from riata._kernels.memory cimport Workspace
from riata._engine.path.planner cimport Planner
from riata._engine.path.team cimport Block, Team
from riata._engine.path.kkt cimport Verifier
from riata._engine.quadratic.working_set cimport WorkingSet


cdef class Search(Workspace):
    cdef Team team
    cdef WorkingSet working_set
    cdef tuple screens  # None, like the next two, where a Gram matrix stands for X
    cdef Planner planner
    cdef Verifier verifier
    cdef Block block    # the alphas before it are recorded
    cdef bint scouting, wants_scan
    cdef object callback

    cdef int start(self, Batch scans) except -1 nogil
    cdef int admit_initial(self) except -1 nogil
    cdef int solve_block(self, const double* alphas, Py_ssize_t count) except -1 nogil
    cdef int queue_scan(self, Batch scans) except -1 nogil
    cdef int verify_block(self) except -1 nogil
    cdef bint commit_block(self) except -1 nogil
    cdef double alpha_max(self, Batch scans) except -1 nogil
