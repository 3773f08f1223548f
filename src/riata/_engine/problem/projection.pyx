"""Solves H d = scores - targets on some coordinates, by conjugate gradients.

They need only products with H, and the system may be singular. Each direction is made conjugate to
as many earlier ones as memory allows, so a small system ends like a direct solve. Where the
products come from the rows of X, it is as accurate as a QR factorisation.
"""

from libc.math cimport INFINITY, fabs, sqrt

from riata._kernels.memory cimport copy, extend, reserve
from riata._kernels.simd cimport axpy, dot

cdef enum:
    BASIS_ENTRIES = 1 << 20
    MAX_STEPS = 5000


cdef class Projection(Workspace):
    """Set `size` to 0, `add` each coordinate, and `solve`."""

    def __init__(self, double flatness):
        self.flatness = flatness

    cdef int add(self, int32_t coordinate, double target) except -1 nogil:
        i, self.size = self.size, self.size + 1
        reserve(self, &self.coordinates, self.size)
        reserve(self, &self.targets, self.size)
        reserve(self, &self.residual, self.size)
        reserve(self, &self.norms, self.size)
        reserve(self, &self.tolerances, self.size)
        self.coordinates[i], self.targets[i] = coordinate, target
        return 0

    cdef bint is_solved(self) noexcept nogil:
        return is_within(self, 1)

    cdef int solve(self, Curvature times, void* context, Runner runner) except -1 nogil:
        """Stop well within the tolerances, or when nothing more can be done."""
        cdef double earlier = -INFINITY, last = -INFINITY  # the energy before the last two steps
        size, self.energy = self.size, 0
        kept = max(1, min(size, BASIS_ENTRIES // max(size, 1)))
        extend(self, &self.solution, 0, size)
        most_steps = size if kept == size else MAX_STEPS
        for step in range(most_steps):
            runner.poll()
            if is_within(self, 0.4) or self.energy - earlier < self.least_gain:
                break
            earlier, last = last, self.energy
            known = min(step, kept)
            reserve(self, &self.basis, 2 * size * (known + 1))
            direction = self.basis + 2 * size * known
            find_direction(self, known, direction)
            times(context, size, self.coordinates, direction, direction + size)
            if not advance(self, direction, direction + size):
                break
            if known == kept:
                copy(2 * size, direction, direction - 2 * size)
        return 0


cdef bint is_within(Projection projection, double share) noexcept nogil:
    for i in range(projection.size):
        if not fabs(projection.residual[i]) <= share * projection.tolerances[i]:
            return False
    return True


cdef void find_direction(Projection projection, Py_ssize_t known, double* out) noexcept nogil:
    """One of unit length in the columns' norms. The basis holds each p, and then H p."""
    cdef double length = 0
    size, norms = projection.size, projection.norms
    for i in range(size):
        out[i] = projection.residual[i] / norms[i] / norms[i] if norms[i] > 0 else 0
    for _ in range(2):  # the second pass removes what rounding left of the first
        for earlier in range(known):
            direction = projection.basis + 2 * size * earlier
            axpy(size, -dot(size, direction + size, out), direction, out)
    for i in range(size):
        length = max(length, fabs(out[i] * norms[i]))
    for i in range(size):
        out[i] /= length


cdef bint advance(Projection projection, double* direction, double* product) noexcept nogil:
    """Go to the minimum along `direction`, unless the system is flat there."""
    size = projection.size
    curvature = dot(size, direction, product)
    if not curvature > projection.flatness:
        return False
    for i in range(size):
        direction[i], product[i] = direction[i] / sqrt(curvature), product[i] / sqrt(curvature)
    amount = dot(size, direction, projection.residual)
    axpy(size, amount, direction, projection.solution)
    axpy(size, -amount, product, projection.residual)
    projection.energy += amount * amount
    return True
