"""Solves H d = scores on the unpenalised coordinates, which makes a dual point feasible.

Conjugate gradients need only products with H, and the system may be singular. Each direction is
made conjugate to as many earlier ones as memory allows, so a small system ends like a direct solve.
"""

from libc.math cimport fabs, sqrt

from riata._core.memory cimport copy, extend, reserve
from riata._core.simd cimport axpy, dot

cdef enum:
    BASIS_ENTRIES = 1 << 20
    MAX_STEPS = 5000


cdef class Projection(Workspace):
    """Set `size` to 0, `add` each coordinate, and `solve`."""

    cdef int add(self, int32_t coordinate, double score, double norm) except -1 nogil:
        i, self.size = self.size, self.size + 1
        reserve(self, &self.coordinates, self.size)
        reserve(self, &self.residual, self.size)
        reserve(self, &self.norms, self.size)
        self.coordinates[i], self.residual[i], self.norms[i] = coordinate, score, norm
        return 0

    cdef int solve(
        self, Curvature times, void* context, double noise, Runner runner,
    ) except -1 nogil:
        """Stop when each residual is below `noise` times its norm, or nothing more can be done."""
        size = self.size
        kept = max(1, min(size, BASIS_ENTRIES // max(size, 1)))
        extend(self, &self.solution, 0, size)
        for step in range(size if kept == size else MAX_STEPS):
            runner.poll()
            if is_solved(self, noise):
                break
            known = min(step, kept)
            reserve(self, &self.basis, 2 * size * (known + 1))
            direction = self.basis + 2 * size * known
            length = find_direction(self, known, direction)
            times(context, size, self.coordinates, direction, direction + size)
            curvature = dot(size, direction, direction + size)
            if not curvature > 1e-15 * length:
                break
            for i in range(2 * size):
                direction[i] /= sqrt(curvature)
            amount = dot(size, direction, self.residual)
            axpy(size, amount, direction, self.solution)
            axpy(size, -amount, direction + size, self.residual)
            if known == kept:
                copy(2 * size, direction, direction - 2 * size)
        return 0


cdef bint is_solved(Projection projection, double noise) noexcept nogil:
    for i in range(projection.size):
        if fabs(projection.residual[i]) > noise * projection.norms[i]:
            return False
    return True


cdef double find_direction(Projection projection, Py_ssize_t known, double* out) noexcept nogil:
    """Returns the direction's squared length in the columns' norms. The basis holds p, then H p."""
    cdef double length = 0
    size, norms = projection.size, projection.norms
    for i in range(size):
        out[i] = projection.residual[i] / norms[i] / norms[i]
    for earlier in range(known):
        direction = projection.basis + 2 * size * earlier
        axpy(size, -dot(size, direction + size, out), direction, out)
    for i in range(size):
        length += (out[i] * norms[i]) * (out[i] * norms[i])
    return length
