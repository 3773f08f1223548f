from libc.stdint cimport uint8_t

from riata._design.design cimport Batch
from riata._engine.quadratic.hessian cimport ColumnHessian, Hessian
from riata._kernels.memory cimport Workspace
from riata._penalties.restricted cimport Terms
from riata._engine.quadratic.triangle cimport TriangleHessian


cdef class Subproblem(Workspace):
    cdef Terms terms
    cdef Batch batch
    cdef ColumnHessian columns  # None where a whole Gram matrix is `given`
    cdef TriangleHessian gram   # of `columns`
    cdef Hessian given
    cdef void* form             # the Hessian that is in use
    cdef double column_share    # of the cost of its columns that it bears, where lanes share them
    cdef double gram_credit     # the work that the Gram form has saved, or would have
    cdef double invested        # in what `forget_curvature` throws away
    cdef Py_ssize_t size, outputs
    cdef double* coef
    cdef double* anchor
    cdef double* slope
    cdef double* step           # coef - anchor, as of the last `take_step`
    cdef double* scores         # slope - H step, as of the last `update_scores`
    cdef bint has_image, has_scores
    cdef Py_ssize_t n_iter, max_iter, image_age
    cdef double goal            # the remaining error at which to stop and be checked
    cdef double goal_share      # or this share of the progress made
    cdef double progress, remaining
    cdef bint settled, is_exact
    cdef bint is_gradual        # slow to make coefficients zero, and to take in a late one
    cdef bint is_rough          # only a scout, which a dear exact step would be wasted on

    cdef int resize(self, Py_ssize_t size) except -1 nogil
    cdef int forget_curvature(self) except -1 nogil
    cdef int keep(self, const uint8_t* kept) except -1 nogil
    cdef int begin(self) except -1 nogil
    cdef int resume(self) except -1 nogil
    cdef int iterate(self) except -1 nogil
    cdef bint can_be_exact(self) noexcept nogil
    cdef double factored_degrees(self) except -2 nogil
    cdef double model_change(self) noexcept nogil
    cdef bint weigh_gram(
        self, Py_ssize_t n_moved, double sweeps_done, double sweeps_left,
    ) except -1 nogil


cdef inline bint is_near_enough(Subproblem sub) noexcept nogil:
    return sub.remaining <= max(sub.goal, sub.goal_share * sub.progress)


cdef int update_images(void** subproblems, Py_ssize_t count) except -1 nogil
cdef int update_scores(void** subproblems, Py_ssize_t count) except -1 nogil
