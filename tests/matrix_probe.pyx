# cython: freethreading_compatible=True
"""One fit through `create`, which `api_probe.pyx` lacks because it is built as first released."""

from riata cimport cython_api as c


cdef void* at(array) except? NULL:
    return <void*><size_t>(0 if array is None else array.ctypes.data)


def fit(X, y, double alpha, coef, bytes loss=None, double parameter=0, offset=None, **damage):
    cdef c.Solver* solver
    cdef c.Result result = c.Result(0, 0, 0, 0)
    cdef c.Options options = c.default_options()
    cdef c.Loss own = c.Loss(NULL, parameter, <double*>at(offset))
    cdef c.Matrix matrix
    (n, p), size = X.shape, X.dtype.itemsize
    if not hasattr(X, "format"):
        matrix = c.dense(at(X), size, n, p, X.strides[0] // size, X.strides[1] // size)
    elif X.format == "csc":
        matrix = c.csc(at(X.data), size, at(X.indices), at(X.indptr), X.indices.itemsize, n, p)
    else:
        matrix = c.csr(at(X.data), size, at(X.indices), at(X.indptr), X.indices.itemsize, n, p)
    matrix.layout = damage.get("layout", matrix.layout)
    matrix.value_size = damage.get("value_size", matrix.value_size)
    if loss:
        own.name = loss
    status = c.create(&solver, &matrix, NULL if loss is None else &own, &options)
    if status == c.OK:
        status = c.solve(solver, <double*>at(y), alpha, <double*>at(coef), &result)
    c.free_solver(solver)
    return status, result
