from riata._engine.predictor cimport Predictor
from riata._kernels.memory cimport Workspace
from riata._penalties.penalty cimport Penalty


cdef enum:
    MOST_STEPS = 100


cdef struct Tridiagonal:
    Py_ssize_t size
    bint is_whole  # Lanczos has run out of directions, so the quadrature is exact
    double diagonal[MOST_STEPS]
    double squares[MOST_STEPS]  # of the entries below it


cdef class Spectrum(Workspace):
    cdef Predictor predictor
    cdef Penalty penalty
    cdef Tridiagonal probes[16]
    cdef Py_ssize_t n_probes
    cdef double* curvature  # of the rows, when the probes were taken
    cdef double total       # its sum
    cdef double growth      # of that sum since then
    cdef double* vectors
    cdef double* roots      # sqrt(alpha / l2), or 0 for a coordinate that is held or free
    cdef double* change

    cdef double degrees(self) except -1 nogil
