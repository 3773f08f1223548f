from libc.stdint cimport int32_t, uint8_t

from riata._design.design cimport Batch
from riata._design.moments cimport Moments
from riata._engine.methods.method cimport Budget, Method
from riata._engine.problem.degrees cimport Degrees
from riata._engine.problem.history cimport Attempt, History, recall
from riata._engine.problem.projection cimport Projection
from riata._engine.quadratic.quadratic cimport Quadratic
from riata._engine.quadratic.working_set cimport WorkingSet
from riata._engine.record cimport Record
from riata._kernels.memory cimport Workspace
from riata._penalties.penalty cimport Penalty


cdef struct Settings:
    double tol
    Py_ssize_t max_iter, max_features
    double method   # its number in `tasks.METHODS`
    bint is_path, is_fold, wants_df


cdef struct Certificate:  # see certificate.pyx
    double objective, gap
    double scaling    # of the dual point
    double violation  # of the KKT conditions, as a share of an L1 weight
    double rounding   # the part of the gap that is only there to cover rounding errors


cdef struct Watch:  # what stopping.pyx has seen at this alpha
    double wanted_gap, last_gap, least_gap, least_objective
    double first_error  # the error to aim at in the next alpha's first run
    Py_ssize_t n_checks, n_stalls, n_idle, n_polishes
    bint is_slow


cdef class Problem(Workspace):
    cdef Settings settings
    cdef Penalty penalty
    cdef Quadratic model
    cdef Method method
    cdef WorkingSet working_set
    cdef Moments moments
    cdef History history
    cdef Degrees degrees  # None unless they are wanted
    cdef Record record
    cdef object initial_owner
    cdef const double* initial  # the caller's coefficients to start from, or NULL
    cdef Py_ssize_t outputs
    cdef bint is_quadratic        # the model is the loss itself
    cdef bint is_shift_invariant  # adding one number to all outputs leaves the loss as it is
    cdef bint is_refused          # the error that ended the fit was the data's fault
    cdef bint has_fallback        # if rounding stops it, the fit will be made again from the rows
    cdef double convexity  # at most the least eigenvalue of the Hessian over `norms`; 0 if unknown
    cdef Budget budget  # of the method's next run
    cdef Certificate certificate
    cdef Watch watch

    # What `start` finds.
    cdef double null_objective
    cdef double gap_scale  # if positive, the gap must prove the estimate, as a share of this
    cdef double* null_residual
    cdef double* intercepts
    cdef const double* null_scores  # by feature, if measuring X has given them, or else NULL

    # What `measure` finds.
    cdef double loss, magnitude, remaining
    cdef double* scores
    cdef double* norms

    # The dual point.
    cdef Projection projection
    cdef double* dual_scores
    cdef double* subgradient
    cdef uint8_t* is_projected
    cdef bint is_escaping  # the free coordinates are driving some rows towards an asymptote
    cdef bint is_blurred   # rounding in a Gram matrix hides directions that could matter

    # A subclass must define these.
    cdef int start(self) except -1 nogil
    cdef int begin(self) except -1 nogil
    cdef int measure(self) except -1 nogil
    cdef bint measure_projection(self) except -1 nogil
    cdef int curvature(
        self, Py_ssize_t count, const int32_t* coordinates, const double* vector, double* out,
    ) except -1 nogil
    cdef int correct_dual(self) except -1 nogil
    cdef double loss_gap(self, double scaling) noexcept nogil
    cdef double objective_error(self) noexcept nogil
    cdef int save(self, Attempt* attempt) except -1 nogil

    # It may extend these.
    cdef double degrees_of_freedom(self) except -1 nogil
    cdef int retarget(self, const double* target) except -1 nogil
    cdef int grow(self) except -1 nogil
    cdef int proceed(self) except -1 nogil
    cdef int reset_dual(self) except -1 nogil
    cdef bint is_balanced(self) noexcept nogil
    cdef int list_intercepts(self) except -1 nogil
    cdef double score_error(self) noexcept nogil
    cdef double intercept_error(self) noexcept nogil
    cdef int queue_residual(self, Attempt* attempt, Batch batch) except -1 nogil
    cdef void finish_residual(self, Attempt* attempt) noexcept nogil

    cdef int set_up(self, Method method, Moments moments, Settings settings, coef_init) except -1
    cdef int restart(self) except -1 nogil
    cdef int keep(self, Py_ssize_t first, const uint8_t* kept) except -1 nogil
    cdef int forget_curvature(self) except -1 nogil
    cdef int set_initial(self) except -1 nogil
    cdef int load(self, Py_ssize_t index, double alpha) except -1 nogil
    cdef bint is_at_start(self) noexcept nogil
    cdef int check_centring(self, const double* weights) except -1 nogil
    cdef void rest(self) noexcept nogil
    cdef int store(self) except -1 nogil
    cdef bint commit(self, Py_ssize_t index) except -1 nogil


cdef inline Attempt* attempt_at(Problem problem, Py_ssize_t index) noexcept nogil:
    return recall(problem.history, index)


cdef inline bint is_exhausted(Problem problem, const Attempt* attempt) noexcept nogil:
    return attempt.summary.n_iter >= problem.settings.max_iter
