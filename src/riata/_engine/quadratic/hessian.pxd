from libc.stdint cimport int32_t, uint8_t

from riata._design.design cimport Batch
from riata._kernels.memory cimport Workspace
from riata._engine.quadratic.working_set cimport WorkingSet


cdef class Hessian(Workspace):
    cdef Py_ssize_t size, outputs, stride
    cdef double* diagonal  # by coordinate; 0 for a constant column
    cdef double* norms     # of the columns as stored, which sets their rounding errors
    cdef double* cache     # `stride` numbers per output
    cdef double* spare

    cdef int resize(self, Py_ssize_t size, Py_ssize_t stride) except -1 nogil
    cdef double product(self, Py_ssize_t slot, Py_ssize_t k) noexcept nogil
    cdef void add(self, Py_ssize_t slot, Py_ssize_t k, double amount) noexcept nogil
    cdef int queue_cache(self, const double* step, Batch batch) except -1 nogil
    cdef void finish_cache(self, const double* step) noexcept nogil
    cdef int queue_products(self, double* out, Batch batch) except -1 nogil
    cdef void finish_products(self, double* out) noexcept nogil
    cdef double energy(self, const double* step) noexcept nogil
    cdef int times(
        self, Py_ssize_t count, const int32_t* coordinates, const double* vector,
        Py_ssize_t n_wanted, const int32_t* wanted, double* out,
    ) except -1 nogil
    cdef int entries(
        self, int32_t coordinate, Py_ssize_t count, const int32_t* others, double* out,
    ) except -1 nogil
    cdef double sweep_cost(self, Py_ssize_t n_moved) noexcept nogil
    cdef double entry_cost(self) noexcept nogil


cdef class ColumnHessian(Hessian):
    cdef WorkingSet working_set
    cdef Py_ssize_t n_rows, n_weights
    cdef bint centred, uniform
    cdef bint is_off_centre     # some column is nearly constant, but not zero, under the weights
    cdef const double* weights  # n_weights x n_rows: one set for all outputs, or one each
    cdef double* inverse_weights
    cdef double* totals
    cdef double* means          # by coordinate; 0 unless centred
    cdef double* scaled

    cdef int set_weights(self, const double* weights, Py_ssize_t n_weights) except -1 nogil
    cdef void keep(self, const uint8_t* kept) noexcept nogil
    cdef int measure(self, const double* residuals, double* scores) except -1 nogil


cdef inline const double* weights_of(ColumnHessian hessian, Py_ssize_t k) noexcept nogil:
    return hessian.weights + (k * hessian.n_rows if hessian.n_weights > 1 else 0)
