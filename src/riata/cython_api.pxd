# riata's solver, for Cython code. The manual's page "As a backend" has the details and the ABI
# policy. Each function may be called with or without the GIL, and none raises.
#
#     minimise  sum_i s_i loss(y_i, x_i . w + b + offset_i) / sum_i s_i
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

cdef enum:  # the layouts of a `Matrix`
    DENSE = 1
    CSC = 2
    CSR = 3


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


cdef struct Matrix:  # X, as `dense`, `csc` or `csr` describes it
    int layout
    int value_size, index_size  # in bytes: each is 4 or 8
    const void* data
    const void* indices
    const void* indptr
    Py_ssize_t n_rows, n_features, row_step, column_step


cdef struct Loss:
    const char* name      # as in `riata.solve`, but not "multinomial" or "cox"; labels are 0 and 1
    double parameter      # its `huber_delta`, `quantile`, `dispersion` or `power`, if it has one
    const double* offset  # by row; it is copied, and may be NULL


cdef struct Result:
    double intercept, objective, dual_gap
    Py_ssize_t n_iter


cdef inline Options default_options() noexcept nogil:
    """Inline, so that it records the version that the caller was compiled against."""
    return Options(ABI_VERSION, True, False, 1.0, 1e-4, 0, NULL, NULL, NULL, NULL)


cdef inline Matrix dense(
    const void* X, int value_size, Py_ssize_t n_rows, Py_ssize_t n_features, Py_ssize_t row_step,
    Py_ssize_t column_step,
) noexcept nogil:
    """X[i, j] is item i * row_step + j * column_step."""
    return Matrix(DENSE, value_size, 0, X, NULL, NULL, n_rows, n_features, row_step, column_step)


cdef inline Matrix csc(
    const void* data, int value_size, const void* indices, const void* indptr, int index_size,
    Py_ssize_t n_rows, Py_ssize_t n_features,
) noexcept nogil:
    return Matrix(CSC, value_size, index_size, data, indices, indptr, n_rows, n_features, 0, 0)


cdef inline Matrix csr(
    const void* data, int value_size, const void* indices, const void* indptr, int index_size,
    Py_ssize_t n_rows, Py_ssize_t n_features,
) noexcept nogil:
    return Matrix(CSR, value_size, index_size, data, indices, indptr, n_rows, n_features, 0, 0)


cdef int abi_version() noexcept nogil  # of the installed riata
cdef const char* status_message(int status) noexcept nogil

# These take the GIL for a moment, and set `solver[0]` to NULL on an error. The matrix is borrowed:
# it must stay alive and unchanged until the solver and its clones are freed.

cdef int create(
    Solver** solver, const Matrix* X, const Loss* loss, const Options* options,
) noexcept nogil  # a NULL `loss` is the squared one

cdef int create_dense(
    Solver** solver, const double* X, Py_ssize_t n_rows, Py_ssize_t n_features,
    Py_ssize_t row_step, Py_ssize_t column_step, const Options* options,
) noexcept nogil  # `create`, for doubles and the squared loss

cdef int create_csc(
    Solver** solver, const double* data, const void* indices, const void* indptr, int index_size,
    Py_ssize_t n_rows, Py_ssize_t n_features, const Options* options,
) noexcept nogil  # the same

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

cdef int solve_with_gram(
    Solver* solver, const double* gram, const double* xy, double yy, double alpha, double* coef,
    Result* result,
) noexcept nogil  # for this fit alone; the caller answers for `gram` being semidefinite
