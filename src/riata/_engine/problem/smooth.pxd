from riata._engine.methods.row_method cimport RowMethod
from riata._engine.problem.rows cimport RowProblem
from riata._engine.problem.spectrum cimport Spectrum


cdef class Smooth(RowProblem):
    cdef Spectrum spectrum
    cdef Py_ssize_t n_starts  # that the caller has given: none, one, or one for each alpha
    cdef RowMethod successor  # that takes over under `easy_alpha`, or None
    cdef double easy_alpha
    cdef int successor_name   # its place in `METHODS`
