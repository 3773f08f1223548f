from riata._kernels.memory cimport Workspace


cdef class Lanes(Workspace):
    cdef double* state

    cdef int sweep(self, void** methods, Py_ssize_t count) except -1 nogil


cdef Lanes lanes_for(list methods)
