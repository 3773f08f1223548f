from libc.stdint cimport uint8_t

from riata._engine.methods.anderson cimport Anderson
from riata._kernels.memory cimport Workspace
from riata._engine.quadratic.quadratic cimport Subproblem


cdef class Descent(Subproblem):
    cdef Anderson anderson
    cdef tuple newtons  # one per output
    cdef uint8_t* awake
    cdef double* before
    cdef bint swept
    cdef Py_ssize_t n_moved, n_flipped, face_size
    cdef double decrease, entry_decrease, last_decrease, rate, work

    cdef int sweep(self) except -1 nogil
    cdef double plan_newton(self) except -1 nogil
    cdef double newton_step(self) except -1 nogil


cdef class Lanes(Workspace):
    cdef double* state

    cdef int sweep(self, void** subproblems, Py_ssize_t count) except -1 nogil
