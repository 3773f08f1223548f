from libc.stdint cimport int32_t, uint8_t

from riata._engine.problem.degrees cimport Degrees
from riata._design.design cimport Batch
from riata._kernels.memory cimport Workspace
from riata._design.moments cimport Moments
from riata._penalties.penalty cimport Penalty
from riata._engine.problem.projection cimport Projection
from riata._engine.record cimport Record, Summary
from riata._engine.quadratic.quadratic cimport Subproblem
from riata._penalties.restricted cimport Terms
from riata._engine.quadratic.working_set cimport WorkingSet


cdef enum:
    MAX_BLOCK = 8
    RING = MAX_BLOCK + 2


cdef struct Attempt:  # a solution on the working set, which the other features have yet to confirm
    Py_ssize_t index    # of its alpha; -1 is the starting point
    Py_ssize_t size     # the number of coefficients in `point`
    double alpha
    double* point       # the intercepts, then the coefficients
    double* dual_point  # for a subclass that needs it to find the residual
    double* residual    # the dual point before shrinking: outputs x rows, weights included
    Summary summary
    double slack        # the share by which an outside score may pass its L1 weight
    double outside      # the largest entry alpha outside, once that is known to pass it
    bint verified, exhausted


cdef class Problem(Workspace):
    cdef Penalty penalty
    cdef Terms terms
    cdef Subproblem sub
    cdef WorkingSet working_set
    cdef Moments moments
    cdef Projection projection
    cdef readonly Record record
    cdef object initial_owner
    cdef const double* initial
    cdef Py_ssize_t outputs, max_iter, max_checks, max_features
    cdef Py_ssize_t n_checks, n_stalls, n_idle, n_polishes
    cdef double tol, goal
    cdef bint is_quadratic, is_shift_invariant, polishes
    cdef Degrees degrees  # None unless they are wanted
    cdef readonly bint unbounded  # some alpha had no minimiser
    cdef Attempt attempts[RING]
    cdef Attempt* current
    cdef double reach  # of its prediction, in steps between the last two solutions; 0 if none
    # Numbers that are affine in the point, for the latest attempts with an even and an odd index.
    cdef double* images[2]
    cdef Py_ssize_t imaged[2]  # those indices

    cdef readonly double null_objective
    cdef double* null_residual
    cdef double* intercepts

    # What `measure` finds.
    cdef double loss, magnitude, remaining
    cdef double* scores
    cdef double* norms

    # What `certify` finds.
    cdef double* dual_scores
    cdef double* subgradient
    cdef uint8_t* is_projected
    cdef double objective, gap, shrink, violation, rounding
    cdef bint is_escaping  # the free coordinates are driving some rows towards an asymptote
    cdef bint is_blurred   # rounding in a Gram matrix hides directions that could matter

    # What `is_done` has learnt at this alpha.
    cdef double wanted_gap, last_gap, least_gap, least_objective
    cdef bint is_slow

    cdef void retarget(self, const double* target) noexcept nogil
    cdef int start(self) except -1 nogil
    cdef int grow(self) except -1 nogil
    cdef int begin(self) except -1 nogil
    cdef int measure(self) except -1 nogil
    cdef int proceed(self) except -1 nogil
    cdef int reset_dual(self) except -1 nogil
    cdef bint is_balanced(self) noexcept nogil
    cdef int list_intercepts(self) except -1 nogil
    cdef bint measure_projection(self) except -1 nogil
    cdef int curvature(
        self, Py_ssize_t count, const int32_t* coordinates, const double* vector, double* out,
    ) except -1 nogil
    cdef int correct_dual(self) except -1 nogil
    cdef double loss_gap(self, double shrink) noexcept nogil
    cdef double score_error(self) noexcept nogil
    cdef double objective_error(self) noexcept nogil
    cdef double intercept_error(self) noexcept nogil
    cdef int save(self, Attempt* attempt) except -1 nogil
    cdef int queue_residual(self, Attempt* attempt, Batch batch) except -1 nogil
    cdef void finish_residual(self, Attempt* attempt) noexcept nogil

    cdef int restart(self) except -1 nogil
    cdef void mark_used(self, Py_ssize_t first, uint8_t* used) noexcept nogil
    cdef int keep(self, Py_ssize_t first, const uint8_t* kept) except -1 nogil
    cdef int set_initial(self) except -1 nogil
    cdef int load(self, Py_ssize_t index, double alpha) except -1 nogil
    cdef int save_image(self, Py_ssize_t length, const double* image) except -1 nogil
    cdef bint predict_image(self, Py_ssize_t length, double* image, double* rest) noexcept nogil
    cdef bint is_at_start(self) noexcept nogil
    cdef int check_centring(self, const double* weights) except -1 nogil
    cdef void rest(self) noexcept nogil
    cdef int store(self) except -1 nogil
    cdef bint is_done(self, bint stop) except -1 nogil
    cdef bint commit(self, Py_ssize_t index) except -1 nogil


cdef inline Attempt* attempt_at(Problem problem, Py_ssize_t index) noexcept nogil:
    return &problem.attempts[(index + RING) % RING]
