from libc.stdint cimport int32_t

from riata._engine.quadratic.hessian cimport Hessian
from riata._kernels.memory cimport Workspace
from riata._kernels.runner cimport Runner


cdef class Factor(Workspace):
    cdef Py_ssize_t size, ld
    cdef double* lower
    cdef double* scratch
    cdef int32_t* coordinates

    cdef int append(
        self, Py_ssize_t count, const int32_t* coordinates, Hessian hessian, const double* l2,
        Runner runner,
    ) except -1 nogil
    cdef void remove(self, Py_ssize_t position) noexcept nogil
    cdef void solve(self, double* x) noexcept nogil
    cdef double trace(self, Hessian hessian, const double* l2) except -1 nogil
