# cython: boundscheck=False, freethreading_compatible=True
"""Sparse coding through riata's Cython interface."""

from riata cimport cython_api as riata

import numpy as np


cdef class Coder:
    """Finds argmin_w |signal - w @ atoms|^2 / (2 length) + alpha |w|_1, for each signal."""

    cdef riata.Solver* solver
    cdef const double[:, ::1] atoms  # riata borrows them

    def __cinit__(self, const double[:, ::1] atoms):
        cdef riata.Options options = riata.default_options()
        options.fit_intercept = False
        self.atoms = atoms
        count, length = atoms.shape[0], atoms.shape[1]
        # The atoms are the columns of X.
        check(riata.create_dense(&self.solver, &atoms[0, 0], length, count, 1, length, &options))

    def __dealloc__(self):
        riata.free_solver(self.solver)

    def encode(self, const double[:, ::1] signals, double alpha):
        """Any number of threads may call this at once, since each works on a clone."""
        if signals.shape[1] != self.atoms.shape[1]:
            raise ValueError("the signals must be as long as the atoms")
        cdef double[:, ::1] codes = np.zeros((signals.shape[0], self.atoms.shape[0]))
        cdef riata.Solver* own
        cdef Py_ssize_t k
        cdef int status
        with nogil:
            status = riata.clone_solver(&own, self.solver)
            for k in range(signals.shape[0]):
                if status == riata.OK:
                    status = riata.solve(own, &signals[k, 0], alpha, &codes[k, 0], NULL)
            riata.free_solver(own)
        check(status)
        return np.asarray(codes)


cdef int check(int status) except -1:
    if status != riata.OK:
        raise RuntimeError(riata.status_message(status).decode())
    return 0
