from libc.stdint cimport int32_t

from riata._design.moments cimport Moments
from riata._design.reader cimport RowReader
from riata._engine.predictor cimport Predictor
from riata._kernels.memory cimport Workspace
from riata._penalties.penalty cimport Penalty


cdef class Preconditioner(Workspace):
    cdef Predictor predictor
    cdef Penalty penalty
    cdef Moments moments
    cdef RowReader reader      # None if no factor is possible
    cdef object owner
    cdef Py_ssize_t width      # of the block of features that a factor covers
    cdef const int32_t* features  # by place in the block; NULL for all features of dense rows
    cdef int32_t* places       # by feature, or -1
    cdef double row_cost       # of adding one row to a sample, in the time to read an entry
    cdef Py_ssize_t n_sampled
    cdef bint is_factored
    cdef double* inverse       # of the diagonal; 0 for a coordinate that is held
    cdef double* weights       # the rows' curvatures
    cdef double* totals        # their sum for each output
    cdef double sampled_total  # of all of those, at the last sample
    cdef double* units         # by place: what brings a column to a size of about 1
    cdef float* grams          # for each output, the sampled Hessian of such columns
    cdef double* factors
    cdef float* band
    cdef double* vector
    cdef int32_t* listed

    cdef int measure(self) except -1 nogil
    cdef double factor_cost(self) noexcept nogil
    cdef double refactor_cost(self) noexcept nogil
    cdef int sample(self) except -1 nogil
    cdef int factorise(self) except -1 nogil
    cdef double trace(self) except -1 nogil
    cdef void apply(self, double* vector) noexcept nogil
