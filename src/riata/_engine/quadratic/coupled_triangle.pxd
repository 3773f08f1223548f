from riata._engine.quadratic.triangle cimport TriangleHessian
from riata._families.family cimport Family, Rows


cdef class CoupledTriangle(TriangleHessian):
    cdef bint is_exact
    cdef Family family  # stays evaluated where the model was made, for the columns that come later
    cdef Rows point
    cdef double* floor  # what is added to the diagonal of the loss's Hessian
    cdef double* vectors
    cdef double* products

    cdef int move_to(self, Rows rows, const double* weights) except -1 nogil
    cdef double exact_cost(self, Py_ssize_t first) noexcept nogil
