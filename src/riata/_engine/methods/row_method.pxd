from riata._engine.methods.method cimport Method
from riata._engine.predictor cimport Predictor


cdef class RowMethod(Method):
    cdef Predictor predictor
    cdef double* intercepts  # these two are the problem's
    cdef double* scores
    cdef double patience     # the iterations at one alpha that another method would cost
    cdef double rate         # by which each iteration has lately multiplied `remaining`
    cdef double last_alpha   # 0 at a new point
    cdef double least        # the lowest `remaining` since the last check
    cdef Py_ssize_t n_idle   # iterations since that was reached
    cdef bint is_watched     # a callback is to see the certificate of every iteration

    cdef int restart(self, bint has_scores) except -1 nogil
    cdef int finish(self) except -1 nogil
    cdef void note(self, double remaining) noexcept nogil
    cdef double iterations_left(self) noexcept nogil
    cdef int check_patience(self) except -1 nogil
