"""X' r for a batch of rows, at the cost of the batch's non-zeros.

A *common* feature has a share of 1: every batch lists it, so it can be centred. A *rare* one is
listed only by a batch that holds it, and its share is the inverse of that chance. A *point* has
the coefficients of the centred columns, and last their intercept.
"""

from libc.math cimport sqrt
from libc.stdint cimport int64_t

from riata._kernels.memory cimport address, clear, extend, reserve
from riata._kernels.runner cimport Runner
from riata._kernels.simd cimport line, line_axpy, line_dot

import numpy as np

cdef enum:
    POWER_STEPS = 6


cdef class BatchSums(Workspace):
    """`scales` has one more entry, for the intercept. A coordinate of scale 0 never moves."""

    def __init__(self, RowReader reader, shifts, scales, shares):
        self.reader, self.owner = reader, (shifts, scales, shares)
        self.n_features = p = reader.design.n_columns
        self.shifts, self.scales = <double*>address(shifts), <double*>address(scales)
        self.shares = <double*>address(shares)
        reserve(self, &self.waiting, p)
        reserve(self, &self.listed, p + 1)
        extend(self, &self.sums, 0, p + 1)
        reserve(self, &self.visible, p)
        reserve(self, &self.indices, p)
        reserve(self, &self.values, p)
        self.wake(NULL, NULL)

    cdef void wake(self, const double* point, const double* moved) noexcept nogil:
        """From now on, list only the *awake* features: where the two differ, or all if NULL."""
        cdef bint awake
        self.n_common, self.has_rare = 0, False
        clear(self.n_features + 1, self.sums)
        for j in range(self.n_features):
            awake = self.scales[j] > 0 and (not point or point[j] != moved[j])
            self.visible[j] = awake or not point or point[j] != 0
            self.waiting[j] = awake and self.shares[j] != 1
            self.has_rare |= self.waiting[j]
            if awake and not self.waiting[j]:
                self.listed[self.n_common] = j
                self.n_common += 1
        self.count = self.n_common

    cdef Line row(self, Py_ssize_t i) noexcept nogil:
        """Row i's visible non-zeros; or all of a dense one, if there is nothing to list."""
        cdef Py_ssize_t count = 0
        x, visible, indices, values = self.reader.row(i), self.visible, self.indices, self.values
        if not (x.index or self.has_rare):
            return x
        # In separate loops, no cache miss waits for the one before it.
        for k in range(x.count):
            indices[k] = visible[x.index[k] if x.index else k] & (x.value[k] != 0)
        for k in range(x.count):
            wanted, indices[count] = indices[k], k
            count += wanted
        for slot in range(count):
            k = indices[slot]
            indices[slot], values[slot] = x.index[k] if x.index else k, x.value[k]
        return line(count, indices, values)

    cdef double level(self, const double* point) noexcept nogil:
        """The intercept for the columns as they are stored, if only listed ones are centred."""
        total = point[self.n_features]
        for j in self.listed[:self.n_common]:
            total -= self.shifts[j] * point[j]
        return total

    cdef void add(self, Line x, double amount) noexcept nogil:
        line_axpy(x, amount, NULL, self.sums)
        self.sums[self.n_features] += amount
        if not self.has_rare:
            return
        waiting, listed, count = self.waiting, self.listed, self.count
        for j in x.index[:x.count]:
            listed[count] = j
            count += waiting[j]
            waiting[j] = False
        self.count = count

    cdef double take(self, Py_ssize_t j) noexcept nogil:
        """The sum for a listed feature's centred column, which starts again from 0."""
        total, self.sums[j] = self.sums[j], 0
        return total - self.shifts[j] * self.sums[self.n_features]

    cdef void finish(self) noexcept nogil:
        """End a batch whose sums have all been taken."""
        for j in self.listed[self.n_common:self.count]:
            self.waiting[j] = True
        self.count, self.sums[self.n_features] = self.n_common, 0

    def curvatures(self, batches, weights, start, Runner runner):
        """The top eigenvalue of X' W X in scaled columns, for each row of the three arrays."""
        cdef Py_ssize_t n = batches.shape[0], size = batches.shape[1]
        batches, weights = np.ascontiguousarray(batches, np.int64), np.ascontiguousarray(weights)
        fits, point, found = np.array(start, float), np.zeros(self.n_features + 1), np.empty(n)
        rows, w = <int64_t*>address(batches), <double*>address(weights)
        fit, vector = <double*>address(fits), <double*>address(point)
        out = <double*>address(found)
        with nogil:
            for b in range(n):
                first = b * size
                for _ in range(POWER_STEPS):
                    runner.poll()
                    out[b] = power_step(self, size, rows + first, w + first, fit + first, vector)
        return found


cdef double power_step(
    BatchSums batch, Py_ssize_t size, const int64_t* rows, const double* weights, double* fit,
    double* point,
) noexcept nogil:
    """fit = X v for the unit v along X' W fit. Returns |X v|^2, and leaves `point` zero."""
    p = batch.n_features
    for i in range(size):
        batch.add(batch.row(rows[i]), weights[i] * fit[i])
    point[p] = batch.sums[p] * batch.scales[p]
    square, energy = point[p] * point[p], 0.0
    for j in batch.listed[:batch.count]:
        scaled = batch.take(j) / batch.scales[j]
        point[j], square = scaled / batch.scales[j], square + scaled * scaled
    level, inverse = batch.level(point), 1 / sqrt(square) if square > 0 else 0
    for i in range(size):
        fit[i] = (level + line_dot(batch.row(rows[i]), point)) * inverse
        energy += weights[i] * fit[i] * fit[i]
    for j in batch.listed[:batch.count]:
        point[j] = 0
    batch.finish()
    return energy
