from libc.stdint cimport int32_t

from riata._engine.methods.factor cimport Factor
from riata._kernels.memory cimport Workspace
from riata._engine.problem.projection cimport Projection
from riata._engine.quadratic.quadratic cimport Quadratic
from riata._penalties.penalty cimport Penalty
from riata._engine.methods.method cimport Method


cdef class Degrees(Workspace):
    cdef Method method
    cdef Quadratic model
    cdef Penalty penalty
    cdef Factor factor
    cdef Projection system
    cdef int32_t* active
    cdef double* vector
    cdef Py_ssize_t n_active
    # The latest measurement, as a ratio to the formula for independent columns.
    cdef double alpha, rough, ratio, slope, spacing

    cdef double at_solution(self) except -1 nogil
