from riata._engine.predictor cimport Predictor
from riata._kernels.memory cimport Workspace


cdef class Envelope(Workspace):
    cdef Predictor predictor
    cdef double width
    cdef double unit  # the part of the dual domain that is in use, from 0 to 1
    # Each is outputs x rows, with no weights in it.
    cdef double* distance  # kink - eta
    cdef double* low       # the ends of the dual domain
    cdef double* high
    cdef double* centre
    cdef double* forecast  # the dual values that the last quadratic model expected

    cdef void locate(self) noexcept nogil
    cdef double typical_distance(self) noexcept nogil
    cdef double mean_centre(self) noexcept nogil
    cdef void centre_on(self, const double* theta) noexcept nogil
    cdef double evaluate(self) noexcept nogil
    cdef void find_weights(self, double damping, double* out) noexcept nogil
    cdef double advance(
        self, const double* change, const double* weights, double rise,
    ) noexcept nogil
    cdef double balance(self, Py_ssize_t k) noexcept nogil
