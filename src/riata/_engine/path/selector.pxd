from riata._design.design cimport Batch
from riata._engine.path.candidates cimport Candidates
from riata._engine.path.team cimport Block, Team
from riata._engine.problem.history cimport Attempt
from riata._engine.problem.problem cimport Problem
from riata._engine.quadratic.working_set cimport WorkingSet
from riata._kernels.memory cimport Workspace


cdef class Selector(Workspace):
    cdef Team team
    cdef WorkingSet working_set
    cdef bint is_scouting  # the planned block is one rough solve, at `scouting_alpha`
    cdef double scouting_alpha
    cdef Py_ssize_t scouting_iterations
    cdef double* scores  # by feature

    cdef int start(self, Batch scans) except -1 nogil
    cdef int admit_initial(self) except -1 nogil
    cdef int plan(self, Block* block) except -1 nogil
    cdef int screen(self, Block block, bint is_last) except -1 nogil
    cdef int queue_scan(self, Block block, Batch scans) except -1 nogil
    cdef int find_violators(self, Block block) except -1 nogil
    cdef int admit_violators(self) except -1 nogil
    cdef double largest_outside(self, Attempt* attempt) except -1 nogil
    cdef const double* all_scores(self, Attempt* attempt, Batch scans) except NULL nogil


cdef inline bint is_complete(Selector selector) noexcept nogil:
    return selector.working_set.n_units == selector.working_set.penalty.n_units


cdef bint measure_columns(Problem problem, double* scores) except -1 nogil
cdef int queue_scores(
    Problem problem, const double* residual, double* scores, Batch scans,
) except -1 nogil
cdef int list_initial(Problem problem, Candidates units) except -1 nogil
