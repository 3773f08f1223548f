from libc.stdint cimport int32_t

from riata._core.memory cimport Workspace
from riata._core.runner cimport Runner


ctypedef int (*Curvature)(
    void* context, Py_ssize_t count, const int32_t* coordinates, const double* vector, double* out,
) except -1 nogil


cdef class Projection(Workspace):
    cdef Py_ssize_t size
    cdef int32_t* coordinates
    cdef double* residual
    cdef double* norms
    cdef double* solution
    cdef double* basis

    cdef int add(self, int32_t coordinate, double score, double norm) except -1 nogil
    cdef int solve(
        self, Curvature times, void* context, double noise, Runner runner,
    ) except -1 nogil
