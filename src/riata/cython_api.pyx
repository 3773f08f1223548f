"""riata's solver for compiled code.

From Cython, `cimport` what `cython_api.pxd` declares. From numba, make a `Handle` in Python, and
call a `ctypes_function` on its address.
"""

from cpython.exc cimport PyErr_Clear
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.math cimport INFINITY, fabs, isfinite, sqrt

from riata._engine.batch_solver cimport BatchSolver, Fits
from riata._engine.record cimport CONVERGED, Summary
from riata._families.family cimport Family
from riata._kernels.memory cimport address

import ctypes

import numpy as np
from scipy.sparse import csc_array, csr_array

from riata._api.handles import gram_source, loss_keywords, matrix_source

cdef double LARGEST_VALUE = 1e152, SMALLEST_VALUE = 1e-152  # of y, for its squares to be numbers

ctypedef int (*Run)(BatchSolver batch, Fits fits) noexcept nogil

cdef Result any_result
RESULT = np.asarray(<Result[:1]>&any_result).dtype  # as the compiler has laid it out


cdef class Handle:
    """What a `Solver*` points to. It takes X and the options as `riata.Solver` does.

    Keep it alive while its `address` is in use. One thread may use it at a time.
    """

    cdef object source  # a `handles.Source`
    cdef BatchSolver batch
    cdef Family family
    cdef const double* weights
    cdef const double* gram  # if that is what was given
    cdef bint fits_intercept

    def __init__(self, X, **options):
        if self.source is not None:
            raise TypeError("a Handle cannot be initialised again")
        self.adopt(matrix_source(X, options))

    @staticmethod
    def from_gram(gram, **options):
        """As `riata.Solver.from_gram`."""
        return (<Handle>Handle.__new__(Handle)).adopt(gram_source(gram, options))

    def clone(self):
        """For another thread. It shares all but the workspace."""
        return (<Handle>Handle.__new__(Handle)).adopt(self.source)

    @property
    def address(self):
        """The `Solver*`, as an integer."""
        return <size_t><void*>self

    cdef Handle adopt(self, source):
        self.source, self.batch, self.family = source, source.make(), source.family
        self.weights, self.gram = <double*>address(source.weights), <double*>address(source.gram)
        self.fits_intercept = source.fits_intercept
        return self


def ctypes_function(name):
    """"solve", "solve_gram" or "solve_with_gram", in the form that numba can call."""
    pointer, double = ctypes.c_void_p, ctypes.c_double
    functions = {
        "solve": (<size_t>solve, pointer, double),
        "solve_gram": (<size_t>solve_gram, pointer, double, double),
        "solve_with_gram": (<size_t>solve_with_gram, pointer, pointer, double, double),
    }
    if name not in functions:
        raise ValueError(f"name must be one of {', '.join(map(repr, functions))}, not {name!r}")
    place, *inputs = functions[name]
    return ctypes.CFUNCTYPE(ctypes.c_int, pointer, *inputs, pointer, pointer)(place)


cdef int abi_version() noexcept nogil:
    return ABI_VERSION


cdef const char* status_message(int status) noexcept nogil:
    if status == OK:
        return "the fit has converged"
    if status == NOT_CONVERGED:
        return "the fit stopped early: raise max_iter or tol"
    if status == INVALID_ARGUMENT:
        return "an argument is NULL, not finite, out of range or malformed"
    if status == OUT_OF_MEMORY:
        return "out of memory"
    if status == ABI_MISMATCH:
        return "the options do not come from default_options() of a compatible riata"
    return "an internal error in riata" if status == INTERNAL_ERROR else "an unknown status"


cdef int create(
    Solver** solver, const Matrix* X, const Loss* loss, const Options* options,
) noexcept nogil:
    status = check(solver, options, X != NULL and is_described(X) and (not loss or loss.name))
    if status != OK:
        return status
    with gil:
        try:
            given = keywords(options, X.n_rows, X.n_features)
            if loss:
                given["offset"] = borrow(loss.offset, X.n_rows, "f8")
                given.update(loss_keywords(loss.name.decode(), loss.parameter))
            return publish(solver, Handle(borrow_matrix(X), **given))
        except BaseException as error:
            return status_of(error)


cdef int create_dense(
    Solver** solver, const double* X, Py_ssize_t n_rows, Py_ssize_t n_features,
    Py_ssize_t row_step, Py_ssize_t column_step, const Options* options,
) noexcept nogil:
    matrix = dense(X, sizeof(double), n_rows, n_features, row_step, column_step)
    return create(solver, &matrix, NULL, options)


cdef int create_csc(
    Solver** solver, const double* data, const void* indices, const void* indptr, int index_size,
    Py_ssize_t n_rows, Py_ssize_t n_features, const Options* options,
) noexcept nogil:
    matrix = csc(data, sizeof(double), indices, indptr, index_size, n_rows, n_features)
    return create(solver, &matrix, NULL, options)


cdef int create_gram(
    Solver** solver, const double* gram, Py_ssize_t n_features, const Options* options,
) noexcept nogil:
    status = check(solver, options, gram != NULL and n_features > 0)
    if status != OK:
        return status
    with gil:
        try:
            array = np.asarray(View(<size_t>gram, (n_features, n_features), (n_features, 1)))
            given = keywords(options, 0, n_features) | {"fit_intercept": False}
            return publish(solver, Handle.from_gram(array, **given))
        except BaseException as error:
            return status_of(error)


cdef int clone_solver(Solver** solver, const Solver* original) noexcept nogil:
    options = default_options()
    status = check(solver, &options, original != NULL)
    if status != OK:
        return status
    with gil:
        try:
            return publish(solver, (<Handle><void*>original).clone())
        except BaseException as error:
            return status_of(error)


cdef void free_solver(Solver* solver) noexcept nogil:
    if solver:
        with gil:
            Py_DECREF(<Handle><void*>solver)


cdef int solve(
    Solver* solver, const double* y, double alpha, double* coef, Result* result,
) noexcept nogil:
    if not (solver and y) or (<Handle><void*>solver).gram:
        return INVALID_ARGUMENT
    largest = largest_of((<Handle><void*>solver).batch.target_size, y)
    if largest > LARGEST_VALUE or 0 < largest < SMALLEST_VALUE:
        return INVALID_ARGUMENT
    if not allows_target(<Handle><void*>solver, y):
        return INVALID_ARGUMENT
    return fit((<Handle><void*>solver).batch, y, 0, alpha, coef, result)


cdef int solve_gram(
    Solver* solver, const double* xy, double yy, double alpha, double* coef, Result* result,
) noexcept nogil:
    if not (solver and (<Handle><void*>solver).gram):
        return INVALID_ARGUMENT
    batch = <void*>(<Handle><void*>solver).batch
    if not allows_sums((<BatchSolver>batch).n_features, (<Handle><void*>solver).gram, xy, yy):
        return INVALID_ARGUMENT
    return fit(<BatchSolver>batch, xy, yy, alpha, coef, result)


cdef int solve_with_gram(
    Solver* solver, const double* gram, const double* xy, double yy, double alpha, double* coef,
    Result* result,
) noexcept nogil:
    if not (solver and gram and (<Handle><void*>solver).gram):
        return INVALID_ARGUMENT
    batch = <void*>(<Handle><void*>solver).batch
    if not allows_sums((<BatchSolver>batch).n_features, gram, xy, yy):
        return INVALID_ARGUMENT
    own = (<BatchSolver>batch).exchange_gram(gram)
    status = fit(<BatchSolver>batch, xy, yy, alpha, coef, result)
    (<BatchSolver>batch).exchange_gram(own)
    return status


cdef bint allows_sums(Py_ssize_t p, const double* gram, const double* xy, double yy) noexcept nogil:
    """Whether each entry of xy obeys the Cauchy-Schwarz inequality."""
    cdef bint is_allowed = xy != NULL and 0 <= yy < INFINITY
    if is_allowed:
        limit = (1 + 1e-5) * sqrt(yy)
        for j in range(p):
            is_allowed &= fabs(xy[j]) <= limit * sqrt(gram[j * (p + 1)]) < INFINITY
    return is_allowed


cdef bint allows_target(Handle handle, const double* y) noexcept nogil:
    """Whether the loss is defined at y, and has a best intercept. It needs no GIL to say so."""
    cdef bint can_rise = False, can_fall = False  # the residuals, which an intercept must balance
    if handle.family.is_quadratic:
        return True
    for i in range(handle.batch.target_size):
        domain = handle.family.dual_domain(y[i])
        if not (domain.low <= 0 <= domain.high and isfinite(handle.family.at(y[i], 0).value)):
            return False
        if handle.family.is_classifier and y[i] != 0 and y[i] != 1:
            return False
        if handle.family.has_log_link and y[i] < 0:
            return False
        if handle.weights[i] > 0:
            can_rise, can_fall = can_rise or domain.high > 0, can_fall or domain.low < 0
    return (can_rise and can_fall) or not handle.fits_intercept


cdef int fit(
    BatchSolver batch, const double* target, double square, double alpha, double* coef,
    Result* result,
) noexcept nogil:
    cdef Summary summary
    cdef double intercept
    if not (coef and 0 <= alpha < INFINITY and largest_of(batch.n_features, coef) < INFINITY):
        return INVALID_ARGUMENT
    fits = Fits(1, alpha, target, &square, coef, NULL, coef, &intercept, &summary)
    # The cast lets an error be seen here without the GIL, which `try` would need.
    if (<Run>run)(batch, fits) < 0:
        with gil:  # a thread that Python did not start has lost the exception by now
            PyErr_Clear()
        return INVALID_ARGUMENT if batch.problem.is_refused else OUT_OF_MEMORY
    if not isfinite(summary.objective + summary.gap):
        return INVALID_ARGUMENT
    if result:
        result[0] = Result(intercept, summary.objective, summary.gap, <Py_ssize_t>summary.n_iter)
    return OK if <int>summary.reason == CONVERGED else NOT_CONVERGED


cdef int run(BatchSolver batch, Fits fits) except -1 nogil:
    return batch.run(fits)


cdef double largest_of(Py_ssize_t count, const double* values) noexcept nogil:
    """In magnitude. NaN counts as infinite."""
    cdef double largest = 0
    for value in values[:count]:
        if not fabs(value) <= largest:
            largest = fabs(value) if isfinite(value) else INFINITY
    return largest


cdef bint is_described(const Matrix* X) noexcept nogil:
    if not (X.data and X.value_size in (4, 8) and min(X.n_rows, X.n_features) > 0):
        return False
    if X.layout == DENSE:
        return True
    return X.layout in (CSC, CSR) and X.indices and X.indptr and X.index_size in (4, 8)


cdef int check(Solver** solver, const Options* options, bint is_valid) noexcept nogil:
    if solver:
        solver[0] = NULL
    if not (solver and options and is_valid):
        return INVALID_ARGUMENT
    return OK if options.abi_version == ABI_VERSION else ABI_MISMATCH


cdef int publish(Solver** solver, Handle handle) noexcept:
    Py_INCREF(handle)
    solver[0] = <Solver*><void*>handle
    return OK


cdef int status_of(error) noexcept:
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    return INVALID_ARGUMENT if isinstance(error, (ValueError, TypeError)) else INTERNAL_ERROR


cdef dict keywords(const Options* options, Py_ssize_t n_rows, Py_ssize_t n_features):
    return {
        "fit_intercept": options.fit_intercept,
        "standardize": options.standardize,
        "l1_ratio": options.l1_ratio,
        "tol": options.tol,
        "max_iter": options.max_iter or None,
        "sample_weight": borrow(options.sample_weight, n_rows, "f8"),
        "penalty_factor": borrow(options.penalty_factor, n_features, "f8"),
        "bounds": (
            borrow(options.lower, n_features, "f8"), borrow(options.upper, n_features, "f8")
        ),
    }


cdef object borrow_matrix(const Matrix* X):
    cdef tuple shape = (X.n_rows, X.n_features)
    values, indices = f"f{X.value_size}", f"i{X.index_size}"
    if X.layout == DENSE:
        return np.asarray(View(<size_t>X.data, shape, (X.row_step, X.column_step), values))
    kind, n_lines = (csc_array, X.n_features) if X.layout == CSC else (csr_array, X.n_rows)
    matrix = kind(shape)  # its constructor might copy the indices
    matrix.indptr = borrow(X.indptr, n_lines + 1, indices)
    matrix.indices = borrow(X.indices, matrix.indptr[n_lines], indices)
    matrix.data = borrow(X.data, matrix.indptr[n_lines], values)
    return matrix


cdef object borrow(const void* data, Py_ssize_t count, dtype):
    return np.asarray(View(<size_t>data, (count,), (1,), dtype)) if data else None


class View:
    """The caller's memory, as NumPy reads it. Steps are in items."""

    def __init__(self, start, shape, steps, dtype="f8"):
        dtype = np.dtype(dtype)
        self.__array_interface__ = {
            "version": 3,
            "data": (start, True),
            "shape": shape,
            "strides": tuple([step * dtype.itemsize for step in steps]),
            "typestr": dtype.str,
        }
