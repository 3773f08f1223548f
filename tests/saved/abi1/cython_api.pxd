# riata's least-squares solver, for Cython code. The manual's page "As a backend" has the details
# and the ABI policy. Each function may be called with or without the GIL, and none raises.
#
#     minimise  sum_i s_i (y_i - x_i . w - b)^2 / (2 sum_i s_i)
#               + alpha * sum_j v_j (l1_ratio |w_j| + (1 - l1_ratio) w_j^2 / 2)

cdef enum:
    ABI_VERSION = 1

cdef enum:  # statuses: the negative ones are errors
    OK = 0
    NOT_CONVERGED = 1  # the outputs are set, and `dual_gap` is still a true bound
    INVALID_ARGUMENT = -1
    OUT_OF_MEMORY = -2
    ABI_MISMATCH = -3
    INTERNAL_ERROR = -4


cdef struct Solver:  # only ever pointed to; one thread may use each at a time
    char opaque


cdef struct Options:  # start from `default_options()`; the arrays are copied, and may be NULL
    int abi_version
    bint fit_intercept, standardize
    double l1_ratio, tol
    Py_ssize_t max_iter           # 0 is the default budget
    const double* sample_weight   # s, by row
    const double* penalty_factor  # v, by feature
    const double* lower           # bounds, by feature
    const double* upper


cdef struct Result:
    double intercept, objective, dual_gap
    Py_ssize_t n_iter


cdef inline Options default_options() noexcept nogil:
    """Inline, so that it records the version that the caller was compiled against."""
    return Options(ABI_VERSION, True, False, 1.0, 1e-4, 0, NULL, NULL, NULL, NULL)


cdef int abi_version() noexcept nogil  # of the installed riata
cdef const char* status_message(int status) noexcept nogil

# These take the GIL for a moment, and set `solver[0]` to NULL on an error. The matrix is borrowed:
# it must stay alive and unchanged until the solver and its clones are freed.

cdef int create_dense(
    Solver** solver, const double* X, Py_ssize_t n_rows, Py_ssize_t n_features,
    Py_ssize_t row_step, Py_ssize_t column_step, const Options* options,
) noexcept nogil  # X[i, j] is at i * row_step + j * column_step

cdef int create_csc(
    Solver** solver, const double* data, const void* indices, const void* indptr, int index_size,
    Py_ssize_t n_rows, Py_ssize_t n_features, const Options* options,
) noexcept nogil  # `index_size` is 4 or 8 bytes

cdef int create_gram(
    Solver** solver, const double* gram, Py_ssize_t n_features, const Options* options,
) noexcept nogil  # gram = X'X / n; there is no intercept, and no `sample_weight`

cdef int clone_solver(
    Solver** solver, const Solver* original,
) noexcept nogil  # for another thread: it shares all but the workspace

cdef void free_solver(Solver* solver) noexcept nogil  # NULL is allowed

# These do not take the GIL. `coef` holds the start, and then the answer. `result` may be NULL.

cdef int solve(
    Solver* solver, const double* y, double alpha, double* coef, Result* result,
) noexcept nogil

cdef int solve_gram(
    Solver* solver, const double* xy, double yy, double alpha, double* coef, Result* result,
) noexcept nogil  # xy = X'y / n and yy = y'y / n
