"""Anderson extrapolation of a fixed-point iteration x -> f(x) (Anderson, 1965).

It takes the affine combination of the last few f(x) whose moves f(x) - x most nearly cancel.
Extra numbers that are linear in the point get the same combination.
"""

from riata._kernels.blas cimport posv
from riata._kernels.memory cimport address, clear, copy, reserve
from riata._kernels.simd cimport axpy, dot

import numpy as np


cdef class Anderson(Workspace):
    cdef int restart(self, Py_ssize_t size, Py_ssize_t extra) except -1 nogil:
        self.size, self.extra, self.count = size, extra, 0
        return reserve(self, &self.history, MEMORY * (2 * size + extra))

    cdef bint extrapolate(
        self, const double* before, const double* metric, double* point, double* extra,
    ) noexcept nogil:
        """Record point = f(before). If there is a combination, put it in place and say so."""
        cdef double weights[MEMORY]
        newest, size = self.count % MEMORY, self.size
        move = row(self, newest)
        for c in range(size):
            move[c] = (point[c] - before[c]) * metric[c]
        copy(size, point, move + size)
        if extra:
            copy(self.extra, extra, move + 2 * size)
        self.count += 1
        known = min(self.count, MEMORY)
        for i in range(known):
            self.products[i][newest] = self.products[newest][i] = dot(size, move, row(self, i))
        if known < 2 or not find_weights(self, known, weights):
            return False
        combine(self, known, weights, size, size, point)
        if extra:
            combine(self, known, weights, 2 * size, self.extra, extra)
        return True

    cdef void retreat(self, double* point, double* extra) noexcept nogil:
        """Undo the last extrapolation."""
        copy(self.size, self.last_point(), point)
        if extra:
            copy(self.extra, self.last_point() + self.size, extra)

    cdef const double* last_point(self) noexcept nogil:
        return row(self, (self.count - 1) % MEMORY) + self.size


def extrapolate(points, images):
    """The combination of `images`, whose rows are f at those of `points`, oldest first."""
    points, images = np.array([points, images], float)
    metric = np.ones(points.shape[1])
    cdef Anderson anderson = Anderson()
    anderson.restart(len(metric), 0)
    for point, image in zip(points, images):
        anderson.extrapolate(
            <double*>address(point), <double*>address(metric), <double*>address(image), NULL
        )
    return image


cdef inline double* row(Anderson anderson, Py_ssize_t i) noexcept nogil:
    return anderson.history + i * (2 * anderson.size + anderson.extra)


cdef void combine(
    Anderson anderson, Py_ssize_t known, const double* weights, Py_ssize_t offset,
    Py_ssize_t count, double* out,
) noexcept nogil:
    clear(count, out)
    for i in range(known):
        axpy(count, weights[i], row(anderson, i) + offset, out)


cdef bint find_weights(Anderson anderson, Py_ssize_t known, double* weights) noexcept nogil:
    """Minimise |sum_i weights_i move_i| subject to sum(weights) = 1."""
    cdef double system[MEMORY][MEMORY]
    cdef double total = 0
    for i in range(known):
        copy(known, anderson.products[i], system[i])
        system[i][i] *= 1 + 1e-8
        weights[i] = anderson.products[0][0]
    if not posv(known, &system[0][0], MEMORY, weights):
        return False
    for i in range(known):
        total += weights[i]
    for i in range(known):
        weights[i] /= total
    return 0 < total < 1e300
