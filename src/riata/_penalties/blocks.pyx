"""A penalty that is a sum over blocks, each of them all outputs of the features of one group."""

from libc.math cimport NAN

from riata._kernels.interface cimport require
from riata._kernels.memory cimport address, extend, reserve
from riata._penalties.penalty cimport unit_size


cdef class BlockPenalty(Penalty):
    """`spec.groups` is each feature's group, the features by group, and where each group starts."""

    def __init__(self, spec, *args):
        Penalty.__init__(self, spec, *args)
        require(self, "block_change", <void*>self.block_change != <void*>BlockPenalty.block_change)
        require(self, "minimise", <void*>self.minimise != <void*>BlockPenalty.minimise)
        require(self, "expand", <void*>self.expand != <void*>BlockPenalty.expand)
        of_feature, features, start = spec.groups
        self.n_units, self.unit_start = len(start) - 1, <int32_t*>address(start)
        self.unit_of = <int32_t*>address(of_feature)
        self.unit_features = <int32_t*>address(features)

    cdef int restrict_to(self, Py_ssize_t count, const int32_t* features) except -1 nogil:
        """Blocks are numbered as they first appear, so growth leaves earlier ones as they are."""
        cdef Py_ssize_t largest = 0, q = self.outputs
        Penalty.restrict_to(self, count, features)
        extend(self, &self.block_of, 0, self.n_units)
        extend(self, &self.block_start, 0, count + 2)
        reserve(self, &self.coordinates, self.size)
        self.n_blocks, cursors, end = 0, self.block_start + 1, 0
        for slot in range(count):
            unit = self.unit_of[features[slot]]
            if not self.block_of[unit]:
                cursors[self.n_blocks] = end
                self.n_blocks += 1
                self.block_of[unit], end = self.n_blocks, end + q * unit_size(self, unit)
                largest = max(largest, q * unit_size(self, unit))
            for k in range(q):
                self.coordinates[cursors[self.block_of[unit] - 1]] = slot * q + k
                cursors[self.block_of[unit] - 1] += 1
        return reserve(self, &self.scratch, 3 * largest)

    cdef double change(self, const double* before, const double* after) noexcept nogil:
        cdef double total = 0
        for b in range(self.n_blocks):
            total += self.block_change(block_at(self, b), before, after)
        return total

    cdef void prox(self, const double* metric, double* point) noexcept nogil:
        for b in range(self.n_blocks):
            block = block_at(self, b)
            curvatures, slopes = self.scratch + block.size, self.scratch + 2 * block.size
            for i in range(block.size):
                c = block.coordinates[i]
                curvatures[i], slopes[i] = metric[c], metric[c] * point[c]
            self.minimise(block, curvatures, slopes, slopes)
            for i in range(block.size):
                point[block.coordinates[i]] = slopes[i]

    cdef double block_change(
        self, Block block, const double* before, const double* after,
    ) noexcept nogil:
        """`change`, for one block."""
        return NAN

    cdef void minimise(
        self, Block block, const double* curvatures, const double* slopes, double* out,
    ) noexcept nogil:
        """out = argmin sum(curvatures w^2 / 2 - slopes w) + g(w). Arrays follow the block."""

    cdef bint expand(
        self, Block block, const double* coef, double* gradient, double* diagonal, double* radial,
    ) noexcept nogil:
        """Say whether g is smooth on the block, and if so write its derivatives, by coordinate.

        Its Hessian is diag(l2), plus `diagonal` on the diagonal and -radial radial' off it.
        """
        return False
