from riata._families.family cimport Family, Rows
from riata._kernels.memory cimport Workspace
from riata._engine.quadratic.working_set cimport WorkingSet


cdef class Predictor(Workspace):
    cdef Family family
    cdef WorkingSet working_set
    cdef object owner
    cdef Rows rows
    cdef const double* offset
    cdef Py_ssize_t length
    cdef double value
    cdef double* dual       # a dual point whose sums are zero
    cdef double* imbalance  # the Newton step of the intercepts that `balance` has left untaken
    cdef double* sums
    cdef double* spare
    cdef double* inverse_weights
    cdef double* scratch

    cdef int multiply(
        self, const double* intercepts, const double* coef, double* out,
    ) except -1 nogil
    cdef int scan(self, const double* vector, double* sums, double* scores) except -1 nogil
    cdef int move_to(self, const double* intercepts, const double* coef) except -1 nogil
    cdef int move_from(
        self, const double* start, const double* intercepts, const double* coef,
    ) except -1 nogil
    cdef int evaluate(self) except -1 nogil
    cdef int fit_null(self, double* intercepts) except -1 nogil
    cdef int balance(self, double* intercepts, double tolerance) except -1 nogil
    cdef int project(self, double* vector) except -1 nogil
    cdef double typical_curvature(self) noexcept nogil


cdef void add_intercepts(
    Rows rows, const double* intercepts, double scale, double* eta,
) noexcept nogil
