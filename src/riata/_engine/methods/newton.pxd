from libc.stdint cimport int32_t, uint8_t

from riata._engine.methods.factor cimport Factor
from riata._engine.quadratic.hessian cimport Hessian
from riata._kernels.memory cimport Workspace
from riata._engine.methods.method cimport Method


cdef enum:
    LARGEST_ACTIVE_SET = 4096


cdef class Newton(Workspace):
    cdef Factor factor
    cdef Py_ssize_t output, n_active, n_new, n_kept
    cdef double alpha  # at which the factor was made
    cdef uint8_t* factored  # by coordinate
    cdef int32_t* new
    cdef double* residual
    cdef double* direction

    cdef double plan(self, Method method, Hessian hessian) except -1 nogil
    cdef int update_factor(self, Method method, Hessian hessian) except -1 nogil
    cdef double step(self, Method method, Hessian hessian) except -1 nogil


cdef double append_cost(double first, double size, Hessian hessian) noexcept nogil
