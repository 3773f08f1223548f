# cython: freethreading_compatible=True
"""Gives Python a bare view of `riata.cython_api`. Arrays are passed by address, and 0 is NULL."""

from riata cimport cython_api as c

STATUSES = {
    "OK": c.OK,
    "NOT_CONVERGED": c.NOT_CONVERGED,
    "INVALID_ARGUMENT": c.INVALID_ARGUMENT,
    "OUT_OF_MEMORY": c.OUT_OF_MEMORY,
    "ABI_MISMATCH": c.ABI_MISMATCH,
    "INTERNAL_ERROR": c.INTERNAL_ERROR,
}
VERSIONS = c.ABI_VERSION, c.abi_version()


cdef double* at(array) except? NULL:
    return <double*><size_t>(0 if array is None else array.ctypes.data)


def message(status):
    return c.status_message(status).decode()


cdef class Probe:
    cdef c.Solver* solver
    cdef object owner
    cdef readonly int status

    def __init__(self, kind, X, **given):
        cdef c.Options options = c.default_options()
        options.abi_version = given.get("abi_version", options.abi_version)
        options.fit_intercept = given.get("fit_intercept", options.fit_intercept)
        options.standardize = given.get("standardize", options.standardize)
        options.l1_ratio = given.get("l1_ratio", options.l1_ratio)
        options.tol = given.get("tol", options.tol)
        options.max_iter = given.get("max_iter", options.max_iter)
        options.sample_weight = at(given.get("sample_weight"))
        options.penalty_factor = at(given.get("penalty_factor"))
        options.lower, options.upper = at(given.get("lower")), at(given.get("upper"))
        self.owner, (n, p) = X, X.shape
        if kind == "gram":
            self.status = c.create_gram(&self.solver, at(X), p, &options)
        elif kind == "csc":
            self.status = c.create_csc(
                &self.solver, at(X.data), at(X.indices), at(X.indptr), X.indices.itemsize, n, p,
                &options,
            )
        else:
            self.status = c.create_dense(
                &self.solver, at(X), n, p, X.strides[0] // 8, X.strides[1] // 8, &options
            )

    def __dealloc__(self):
        c.free_solver(self.solver)

    def replace_by_clone(self):
        cdef c.Solver* original = self.solver
        status = c.clone_solver(&self.solver, original)
        c.free_solver(original)
        return status

    def solve(self, y, alpha, coef, yy=None):
        cdef c.Result result = c.Result(0, 0, 0, 0)
        if yy is None:
            return c.solve(self.solver, at(y), alpha, at(coef), &result), result
        return c.solve_gram(self.solver, at(y), yy, alpha, at(coef), &result), result
