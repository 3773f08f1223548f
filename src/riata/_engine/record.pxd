from libc.stdint cimport int64_t

from riata._kernels.memory cimport Workspace
from riata._engine.quadratic.working_set cimport WorkingSet


cdef enum Reason:  # why a fit stopped, in the order of `tasks.REASONS`
    CONVERGED, MAX_ITER, CALLBACK, ROUNDING, STALLED, NO_MINIMISER
    GO_ON  # it has not


cdef struct Summary:  # a row of doubles, in the order of `tasks.SUMMARY`
    double objective, loss, gap, null_objective, df, n_iter, converged, reason, method


cdef class Record(Workspace):
    cdef Py_ssize_t count, outputs
    cdef int64_t* start
    cdef int64_t* indices
    cdef double* values
    cdef double* intercepts
    cdef double* summaries

    cdef int append(
        self, Py_ssize_t size, WorkingSet held, const double* point, Summary summary,
    ) except -1 nogil
