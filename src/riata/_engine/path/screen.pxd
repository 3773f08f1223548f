from libc.stdint cimport uint8_t, uint16_t

from riata._engine.path.candidates cimport Candidates
from riata._design.design cimport Batch
from riata._kernels.memory cimport Workspace
from riata._design.moments cimport Moments
from riata._penalties.penalty cimport Penalty
from riata._engine.problem.history cimport MAX_BLOCK, Attempt
from riata._kernels.simd cimport Forecast
from riata._engine.path.spans cimport Spans


cdef struct Scan:
    double alpha
    double* residual  # over the square roots of the weights
    double* scores    # features x outputs; NaN where the scan left a column out


cdef class Screen(Workspace):
    cdef Penalty penalty
    cdef Moments moments
    cdef Scan newer, older
    cdef double uu, uv, vv  # the products of their residuals
    cdef Py_ssize_t n_scans, n_forecasts
    cdef Forecast forecasts[MAX_BLOCK]
    cdef double threshold
    cdef Spans spans     # None unless X is sparse and each unit has one score
    cdef uint16_t tier   # the least that `find` must look at
    cdef bint is_proof   # so that a score that is not known counts as large
    cdef double* inverse_roots
    cdef double* scaled
    cdef double* worst

    cdef int begin(self) except -1 nogil
    cdef double* add_scan(self, const double* residual, double alpha) except NULL nogil
    cdef int queue_scan(
        self, const double* residual, double alpha, const uint8_t* holds, Batch scans,
    ) except -1 nogil
    cdef void predict(
        self, const Attempt* last, const Attempt* earlier, double alpha,
    ) noexcept nogil
    cdef void expect(self, double alpha) noexcept nogil
    cdef void bound(self, const double* residual, double alpha) noexcept nogil
    cdef bint find(self, const uint8_t* holds, Candidates found, double* budget) except -1 nogil
