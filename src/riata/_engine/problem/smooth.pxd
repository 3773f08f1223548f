from riata._engine.problem.rows cimport RowProblem
from riata._engine.problem.spectrum cimport Spectrum


cdef class Smooth(RowProblem):
    cdef Spectrum spectrum
    cdef double* column_norms
    cdef Py_ssize_t n_starts  # that the caller has given: none, one, or one for each alpha
