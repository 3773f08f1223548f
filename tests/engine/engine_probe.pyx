# cython: freethreading_compatible=True
"""Gives the tests the parts of the engine that have no Python methods."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t

from riata._design.design cimport SCAN, Batch
from riata._design.moments cimport Moments
from riata._engine.methods.factor cimport Factor
from riata._engine.methods.method cimport Method
from riata._engine.path.candidates cimport Candidates
from riata._engine.path.screen cimport Screen
from riata._engine.path.spans cimport Spans, least_tier
from riata._engine.quadratic.gram cimport GramHessian
from riata._engine.quadratic.hessian cimport Hessian
from riata._families.family cimport Family, Interval, Local, Rows
from riata._kernels.memory cimport address
from riata._kernels.runner cimport Runner
from riata._penalties.blocks cimport BlockPenalty
from riata._penalties.penalty cimport Penalty

import numpy as np


cdef class Cholesky:
    """A `Factor` of some rows and columns of `matrix + diag(l2)`."""

    cdef Factor factor
    cdef Hessian hessian
    cdef object l2

    def __init__(self, matrix, l2):
        self.factor, self.hessian, self.l2 = Factor(), GramHessian(1, matrix), l2

    def append(self, coordinates):
        coordinates, l2 = np.array(coordinates, np.int32), <double*>address(self.l2)
        new = <int32_t*>address(coordinates)
        self.factor.append(len(coordinates), new, self.hessian, l2, Runner())

    def remove(self, position):
        self.factor.remove(position)

    def coordinates(self):
        return [self.factor.coordinates[i] for i in range(self.factor.size)]

    def lower(self):
        size, ld = self.factor.size, self.factor.ld
        out = np.zeros((size, size))
        for j in range(size):
            for i in range(j, size):
                out[i, j] = self.factor.lower[j * ld + i]
        return out

    def solve(self, vector):
        out = np.array(vector, float)
        self.factor.solve(<double*>address(out))
        return out

    def trace(self):
        return self.factor.trace(self.hessian, <double*>address(self.l2))


cdef class Screening:
    """A `Screen` with an empty working set. Residuals are outputs x rows, times the weights."""

    cdef Screen screen
    cdef object holds

    def __init__(self, Penalty penalty, Moments moments):
        moments.arrays()
        self.screen, self.holds = Screen(penalty, moments), np.zeros(penalty.n_units, np.uint8)
        self.screen.begin()

    def scan(self, residual, alpha):
        cdef Batch batch = Batch(Runner())
        holds = <uint8_t*>address(self.holds)
        self.screen.queue_scan(<double*>address(residual), alpha, holds, batch)
        self.screen.moments.design.apply(SCAN, batch)

    def undecided(self, residuals, alphas):
        """The units that it cannot prove to meet the KKT conditions at each of these."""
        cdef Candidates found = Candidates(self.screen.penalty.n_units)
        cdef double budget = INFINITY
        self.screen.expect(min(alphas))
        for residual, alpha in zip(residuals, alphas):
            self.screen.bound(<double*>address(residual), alpha)
        self.screen.find(<uint8_t*>address(self.holds), found, &budget)
        return {found.units[i] for i in range(found.count)}


def long_enough(Penalty penalty, Moments moments, scaled, alpha):
    """The features that `Spans` lets enter, where `scaled` is the residual over the weights' roots.

    They are given twice: as `select` lists them, and as `mark` does.
    """
    cdef Spans spans = Spans()
    p = penalty.n_features
    listed, holds, wanted = np.empty(p, np.int32), np.zeros(p, np.uint8), np.zeros(p, np.uint8)
    moments.arrays()
    spans.measure(moments, penalty)
    tier = least_tier(alpha, len(scaled), <double*>address(scaled))
    spans.mark(tier, <uint8_t*>address(holds), <uint8_t*>address(wanted))
    return listed[:spans.select(tier, 0, p, <int32_t*>address(listed))], np.flatnonzero(wanted)


cdef class EmptyFamily(Family):
    pass


cdef class FamilyWithValue(Family):
    cdef Local at(self, double y, double eta) noexcept nogil:
        return Local(0, 0, 0)


cdef class FamilyWithGap(FamilyWithValue):
    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        return 0


cdef class WholeFamily(FamilyWithGap):
    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(0, 0)


cdef class CoupledFamily(Family):
    cdef double evaluate(self, Rows rows) noexcept nogil:
        return 0


cdef class EmptyPenalty(Penalty):
    pass


cdef class PenaltyWithEntry(BlockPenalty):
    cdef double entry_alpha(self, Py_ssize_t unit, const double* scores) noexcept nogil:
        return 0


cdef class EmptyMethod(Method):
    pass


cdef class WholeMethod(Method):
    cdef int iterate(self) except -1 nogil:
        return 0


cdef class EmptyHessian(Hessian):
    pass


cdef class HessianWithProduct(Hessian):
    cdef double product(self, Py_ssize_t slot, Py_ssize_t k) noexcept nogil:
        return 0
