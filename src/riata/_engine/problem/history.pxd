from libc.stdint cimport uint8_t

from riata._engine.record cimport Summary
from riata._kernels.memory cimport Workspace
from riata._penalties.penalty cimport Penalty


cdef enum:
    MAX_BLOCK = 8  # alphas that are solved before their KKT conditions are checked together
    RING = MAX_BLOCK + 2


cdef struct Attempt:  # a solution on the working set, which the other features have yet to confirm
    Py_ssize_t index    # of its alpha; -1 is the starting point
    Py_ssize_t size     # the number of coefficients in `point`
    double alpha
    double* point       # the intercepts, then the coefficients
    double* dual_point  # the coefficients whose residual is the dual point, for least squares
    double* residual    # the dual point before scaling: outputs x rows, weights included
    Summary summary
    double slack        # the share by which a score outside the working set may pass its L1 weight
    double outside      # the largest entry alpha of a KKT violator, or 0 if none is known
    bint verified


cdef class History(Workspace):
    cdef Penalty penalty
    cdef Attempt attempts[RING]
    cdef Attempt* current
    cdef bint extrapolates     # or else each alpha starts from the last solution
    cdef double extrapolation  # of `current`, in steps between the last two solutions; 0 if none
    # Numbers that are affine in the point, for the latest attempts with an even and an odd index.
    cdef double* caches[2]
    cdef Py_ssize_t cached[2]  # those indices

    cdef void restart(self) noexcept nogil
    cdef int load(self, Py_ssize_t index, double alpha) except -1 nogil
    cdef void mark_used(self, Py_ssize_t first, uint8_t* used) noexcept nogil
    cdef void keep(self, Py_ssize_t first, const uint8_t* kept) noexcept nogil
    cdef void drop_cache(self) noexcept nogil
    cdef int save_cache(self, Py_ssize_t length, const double* cache) except -1 nogil
    cdef bint predict_cache(
        self, Py_ssize_t length, double* cache, const double* coef, double* rest,
    ) noexcept nogil


cdef inline Attempt* recall(History history, Py_ssize_t index) noexcept nogil:
    return &history.attempts[(index + RING) % RING]
