from libc.stdint cimport int32_t, uint64_t

from riata._kernels.memory cimport Workspace
from riata._kernels.runner cimport Runner


ctypedef int (*Curvature)(
    void* context, Py_ssize_t count, const int32_t* coordinates, const double* vector, double* out,
) except -1 nogil


cdef class Projection(Workspace):
    cdef Py_ssize_t size
    cdef double flatness  # curvature, as a share of the diagonal's, that counts as none
    cdef double least_gain  # in `energy`, under which two steps in a row are the last
    cdef int32_t* coordinates
    cdef double* targets  # for the scores
    # The caller sets these three before each solve.
    cdef double* residual
    cdef double* norms
    cdef double* tolerances
    cdef double* solution
    cdef double energy    # residual . solution
    cdef double* basis

    cdef int add(self, int32_t coordinate, double target) except -1 nogil
    cdef bint is_solved(self) noexcept nogil
    cdef int solve(self, Curvature times, void* context, Runner runner) except -1 nogil


cdef inline double random_number(uint64_t key) noexcept nogil:
    """Uniform between -1 and 1, and the same for the same key: SplitMix64's output function."""
    key = (key + 1) * 0x9E3779B97F4A7C15ULL
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9ULL
    key = (key ^ key >> 27) * 0x94D049BB133111EBULL
    return (key >> 11) * 2.0 ** -52 - 1
