"""riata's solver for other Cython code: `cimport` what `cython_api.pxd` declares."""

from cpython.exc cimport PyErr_Clear
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.math cimport INFINITY, fabs, isfinite, sqrt

from riata._engine.record cimport CONVERGED, Summary
from riata._engine.batch_solver cimport BatchSolver, Fits

import numpy as np
from scipy.sparse import csc_array

from riata._api.handles import gram_source, matrix_source

cdef double LARGEST_VALUE = 1e152, SMALLEST_VALUE = 1e-152  # of y, for its squares to be numbers

ctypedef int (*Run)(BatchSolver batch, Fits fits) noexcept nogil


cdef class Handle:
    """What a `Solver*` points to."""

    cdef object source  # makes batch solvers
    cdef BatchSolver batch
    cdef const double* gram  # if that is what was given

    def __init__(self, source):
        self.source, self.batch = source, source()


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


cdef int create_dense(
    Solver** solver, const double* X, Py_ssize_t n_rows, Py_ssize_t n_features,
    Py_ssize_t row_step, Py_ssize_t column_step, const Options* options,
) noexcept nogil:
    status = check(solver, options, X != NULL and min(n_rows, n_features) > 0)
    if status != OK:
        return status
    with gil:
        try:
            array = np.asarray(View(<size_t>X, (n_rows, n_features), (row_step, column_step)))
            handle = Handle(matrix_source(array, keywords(options, n_rows, n_features)))
            return publish(solver, handle, NULL)
        except BaseException as error:
            return status_of(error)


cdef int create_csc(
    Solver** solver, const double* data, const void* indices, const void* indptr, int index_size,
    Py_ssize_t n_rows, Py_ssize_t n_features, const Options* options,
) noexcept nogil:
    cdef bint given = data != NULL and indices != NULL and indptr != NULL
    status = check(solver, options, given and index_size in (4, 8) and min(n_rows, n_features) > 0)
    if status != OK:
        return status
    with gil:
        try:
            X = csc_array((n_rows, n_features))  # its constructor might copy the indices
            X.indptr = borrow(indptr, n_features + 1, f"i{index_size}")
            X.indices = borrow(indices, X.indptr[n_features], f"i{index_size}")
            X.data = borrow(data, X.indptr[n_features], "f8")
            handle = Handle(matrix_source(X, keywords(options, n_rows, n_features)))
            return publish(solver, handle, NULL)
        except BaseException as error:
            return status_of(error)


cdef int create_gram(
    Solver** solver, const double* gram, Py_ssize_t n_features, const Options* options,
) noexcept nogil:
    status = check(solver, options, gram != NULL and n_features > 0)
    if status != OK:
        return status
    with gil:
        try:
            array = np.asarray(View(<size_t>gram, (n_features, n_features), (n_features, 1)))
            handle = Handle(gram_source(array, keywords(options, 0, n_features)))
            return publish(solver, handle, gram)
        except BaseException as error:
            return status_of(error)


cdef int clone_solver(Solver** solver, const Solver* original) noexcept nogil:
    options = default_options()
    status = check(solver, &options, original != NULL)
    if status != OK:
        return status
    with gil:
        try:
            handle = <Handle><void*>original
            return publish(solver, Handle(handle.source), handle.gram)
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
    return fit((<Handle><void*>solver).batch, y, 0, alpha, coef, result)


cdef int solve_gram(
    Solver* solver, const double* xy, double yy, double alpha, double* coef, Result* result,
) noexcept nogil:
    if not (solver and xy and (<Handle><void*>solver).gram and 0 <= yy < INFINITY):
        return INVALID_ARGUMENT
    p, gram = (<Handle><void*>solver).batch.n_features, (<Handle><void*>solver).gram
    for j in range(p):
        if not fabs(xy[j]) <= (1 + 1e-5) * sqrt(yy) * sqrt(gram[j * (p + 1)]):  # Cauchy-Schwarz
            return INVALID_ARGUMENT
    return fit((<Handle><void*>solver).batch, xy, yy, alpha, coef, result)


cdef int fit(
    BatchSolver batch, const double* target, double square, double alpha, double* coef,
    Result* result,
) noexcept nogil:
    cdef Summary summary
    cdef double intercept
    if not (coef and 0 <= alpha < INFINITY and largest_of(batch.n_features, coef) < INFINITY):
        return INVALID_ARGUMENT
    # The cast lets an error be seen here without the GIL, which `try` would need.
    if (<Run>run)(batch, Fits(1, alpha, target, &square, coef, coef, &intercept, &summary)) < 0:
        with gil:
            PyErr_Clear()
        return OUT_OF_MEMORY  # all else was checked when the solver was created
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


cdef int check(Solver** solver, const Options* options, bint is_valid) noexcept nogil:
    if solver:
        solver[0] = NULL
    if not (solver and options and is_valid):
        return INVALID_ARGUMENT
    return OK if options.abi_version == ABI_VERSION else ABI_MISMATCH


cdef int publish(Solver** solver, Handle handle, const double* gram) noexcept:
    Py_INCREF(handle)
    handle.gram, solver[0] = gram, <Solver*><void*>handle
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


cdef object borrow(const void* data, Py_ssize_t count, dtype):
    return np.asarray(View(<size_t>data, (count,), (1,), dtype)) if data else None


class View:
    """The caller's memory, as NumPy reads it. Steps are in items."""

    def __init__(self, address, shape, steps, dtype="f8"):
        dtype = np.dtype(dtype)
        self.__array_interface__ = {
            "version": 3,
            "data": (address, True),
            "shape": shape,
            "strides": tuple([step * dtype.itemsize for step in steps]),
            "typestr": dtype.str,
        }
