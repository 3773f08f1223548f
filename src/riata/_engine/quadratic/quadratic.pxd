from libc.stdint cimport uint8_t

from riata._design.design cimport Batch
from riata._engine.quadratic.hessian cimport ColumnHessian, Hessian
from riata._engine.quadratic.triangle cimport TriangleHessian
from riata._engine.quadratic.working_set cimport WorkingSet
from riata._kernels.memory cimport Workspace


cdef class Quadratic(Workspace):
    cdef WorkingSet working_set
    cdef Batch batch
    cdef ColumnHessian columns  # None where a Gram matrix is `given`
    cdef TriangleHessian gram   # the Gram matrix of `columns`, which is built once it pays
    cdef Hessian given
    cdef void* form             # whichever of those Hessians is in use
    cdef double column_share    # of the cost of a sweep that it bears, where problems share one
    cdef double gram_credit     # the work that the Gram form has saved, or would have
    cdef double invested        # the work that `forget_curvature` would throw away
    cdef double spare_work      # so little beside the whole fit that it need not pay for itself
    cdef Py_ssize_t size, outputs
    cdef double* coef
    cdef double* anchor
    cdef double* slope
    cdef double* step           # coef - anchor, as of the last update of the cache
    cdef double* scores         # slope - H step, as of the last `update_scores`
    cdef bint has_cache, has_scores
    cdef Py_ssize_t cache_age   # the iterations whose rounding errors the cache has gathered

    cdef int resize(self, Py_ssize_t size) except -1 nogil
    cdef void forget_curvature(self) noexcept nogil
    cdef int keep(self, const uint8_t* kept) except -1 nogil
    cdef int begin(self) except -1 nogil
    cdef double value(self) noexcept nogil
    cdef bint weigh_gram(
        self, Py_ssize_t n_moved, double sweeps_done, double sweeps_left,
    ) except -1 nogil


cdef inline bint uses_columns(Quadratic model) noexcept nogil:
    return model.form == <void*>model.columns


cdef inline bint has_entries(Quadratic model) noexcept nogil:
    """Whether single entries of H are at hand, and not only its products with whole vectors."""
    return model.columns is None or model.working_set.columns is not None


cdef int update_caches(void** models, Py_ssize_t count) except -1 nogil
cdef int update_scores(void** models, Py_ssize_t count) except -1 nogil
