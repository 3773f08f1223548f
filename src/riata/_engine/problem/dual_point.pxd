from libc.stdint cimport int32_t

from riata._families.family cimport Rows
from riata._kernels.memory cimport Workspace
from riata._engine.predictor cimport Predictor
from riata._engine.problem.projection cimport Projection


cdef class DualPoint(Workspace):
    cdef Predictor predictor
    cdef double* theta     # outputs x rows
    cdef Rows rows         # the predictor's, but with the curvature in which theta is projected
    cdef double* metric
    cdef double* diagonal
    cdef double* change    # H X d
    cdef double* spread    # the intercepts and coefficients of a vector on some coordinates
    cdef double* sums
    cdef double typical_move  # of eta, if theta were all curvature
    cdef Py_ssize_t n_escaping  # rows that the projection has sent towards an asymptote

    cdef int reset(self) except -1 nogil
    cdef int start_projection(self, const double* floor) except -1 nogil
    cdef int measure(self, Projection projection) except -1 nogil
    cdef int measure_in_place(self, Projection projection, const double* scores) except -1 nogil
    cdef int times(
        self, Py_ssize_t count, const int32_t* coordinates, const double* vector, double* out,
    ) except -1 nogil
    cdef int correct(self, Projection projection) except -1 nogil
