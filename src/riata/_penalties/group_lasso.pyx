"""The group lasso (Yuan and Lin, 2006), and the multi-task lasso, whose groups are single features.

A block has g(w) = |l1 * w| + sum l2 w^2 / 2, with a Euclidean norm, and bounds that are 0 or
infinite. One with no L1 weight is so many separate coordinates.
"""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t

from riata._penalties.blocks cimport Block, BlockPenalty, block_at
from riata._penalties.coordinate cimport (
    coordinate_gap, coordinate_scaling, coordinate_subgradient, is_blocked, minimiser, tie,
)
from riata._penalties.penalty cimport Penalty, clip, feature_of, l1_weight, pull, unit_size


cdef class GroupLasso(BlockPenalty):
    cdef double entry_alpha(self, Py_ssize_t unit, const double* scores) noexcept nogil:
        cdef double total = 0, largest = 0
        q, size = self.outputs, unit_size(self, unit)
        for i in range(size):
            j = feature_of(self, unit, i)
            for k in range(q):
                force = pull(self, j, scores[i * q + k])
                if force > 0:  # the sum of squares is kept relative to its largest term
                    alpha = force / l1_weight(self, j)
                    ratio = min(alpha, largest) / max(alpha, largest)
                    total = total * ratio * ratio + 1 if alpha > largest else total + ratio * ratio
                    largest = max(alpha, largest)
        return largest * sqrt(total / size)

    cdef void set_alpha(self, double alpha) noexcept nogil:
        Penalty.set_alpha(self, alpha)
        for b in range(self.n_blocks):
            block = block_at(self, b)
            weight = sqrt(block.size // self.outputs)
            for c in block.coordinates[:block.size]:
                self.l1[c] *= weight

    cdef void minimise(
        self, Block block, const double* curvatures, const double* slopes, double* out,
    ) noexcept nogil:
        """With u = slope / l1 and b = (curvature + l2) / l1^2, l1 w = u t / (b t + 1), where the
        norm t solves |u / (b t + 1)| = 1. The reciprocal of that is nearly linear in t.
        Here t is in multiples of `unit` squared, which keeps b within float64's range.
        """
        cdef double t = 0, unit = 0
        if not is_penalised(self, block):
            for i in range(block.size):
                out[i] = minimiser(self, block.coordinates[i], curvatures[i], slopes[i])
            return
        u, b = out, self.scratch
        for i in range(block.size):
            c = block.coordinates[i]
            inverse, curvature = 1 / self.l1[c], curvatures[i] + self.l2[c]
            if unit == 0 and curvature > 0:
                unit = self.l1[c] / sqrt(curvature)
            b[i] = curvature * (unit * inverse) * (unit * inverse)
            u[i] = clip(slopes[i], self.lower[c], self.upper[c]) * inverse if b[i] > 0 else 0
        for _ in range(50):
            square = slope = 0.0
            for i in range(block.size):
                damping = 1 / (b[i] * t + 1)
                square += (u[i] * damping) * (u[i] * damping)
                slope += (u[i] * damping) * (u[i] * damping) * b[i] * damping
            if square <= 1 + 2 * tie():
                break
            t += (sqrt(square) - 1) * square / slope
        for i in range(block.size):
            damped = (b[i] * t + 1) * (self.l1[block.coordinates[i]] / unit)
            out[i] = u[i] * t * unit / damped if t else 0

    cdef double value(self, const double* coef) noexcept nogil:
        cdef double total = 0
        for b in range(self.n_blocks):
            total += norm_of(self, block_at(self, b), coef)
        if self.has_l2:
            for c in range(self.size):
                total += self.l2[c] * coef[c] * coef[c] / 2
        return total

    cdef double block_change(
        self, Block block, const double* before, const double* after,
    ) noexcept nogil:
        cdef double total = 0
        norms = norm_of(self, block, before) + norm_of(self, block, after)
        inverse = 1 / max(norms, DBL_MIN) if norms > 0 else 0
        for c in block.coordinates[:block.size]:
            weight = self.l1[c] * inverse * self.l1[c] + self.l2[c] / 2
            total += weight * (after[c] - before[c]) * (after[c] + before[c])
        return total

    cdef bint expand(
        self, Block block, const double* coef, double* gradient, double* diagonal, double* radial,
    ) noexcept nogil:
        """The norm t = |l1 w| has the Hessian (diag(l1^2) - v v') / t, where v = l1^2 w / t."""
        norm = norm_of(self, block, coef)
        for c in block.coordinates[:block.size]:
            bend = self.l1[c] / norm * self.l1[c] if norm > 0 else 0
            radial[c] = bend * coef[c] / sqrt(norm) if norm > 0 else 0
            diagonal[c] = max(bend - radial[c] * radial[c], 0.0)
            gradient[c] = (bend + self.l2[c]) * coef[c]
        return norm > 0 or not is_penalised(self, block)

    cdef void project_orthant(self, const double* reference, double* point) noexcept nogil:
        for b in range(self.n_blocks):
            block, overlap = block_at(self, b), 0.0
            norm = norm_of(self, block, reference)
            if norm > 0:
                for c in block.coordinates[:block.size]:
                    overlap += self.l1[c] * reference[c] / norm * self.l1[c] * point[c]
            for c in block.coordinates[:block.size]:
                if not self.lower[c] < reference[c] < self.upper[c]:
                    point[c] = reference[c]
                elif self.l1[c] > 0 and not overlap > 0:
                    point[c] = 0
                point[c] = clip(point[c], self.lower[c], self.upper[c])

    cdef void centre_outputs(self, double* coef) noexcept nogil:
        q = self.outputs
        for slot in range(self.size // q):
            w, mean = coef + slot * q, 0.0
            if self.lower[slot * q] == -INFINITY and self.upper[slot * q] == INFINITY:
                for k in range(q):
                    mean += w[k] / q
                for k in range(q):
                    w[k] -= mean

    cdef Py_ssize_t list_active(
        self, const double* coef, const double* diagonal, int32_t* active,
    ) noexcept nogil:
        cdef Py_ssize_t count = 0
        for b in range(self.n_blocks):
            block = block_at(self, b)
            if not is_penalised(self, block) or norm_of(self, block, coef) > 0:
                for c in block.coordinates[:block.size]:
                    if diagonal[c] > 0 and self.lower[c] < coef[c] < self.upper[c]:
                        active[count], count = c, count + 1
        return count

    cdef void add_curvatures(self, const double* coef, double* out) noexcept nogil:
        for b in range(self.n_blocks):
            block = block_at(self, b)
            norm = norm_of(self, block, coef)
            for c in block.coordinates[:block.size]:
                out[c] += self.l2[c] + (self.l1[c] / norm * self.l1[c] if norm > 0 else 0)

    cdef void curve(self, const double* coef, bint by_root, double* vector) noexcept nogil:
        """With t = |l1 w| and u = l1 w / t, the norm adds l1 (I - u u') l1 / t to diag(l2)."""
        for b in range(self.n_blocks):
            block, along = block_at(self, b), 0.0
            inverse = norm_of(self, block, coef)
            inverse = 1 / inverse if inverse > 0 else 0
            for c in block.coordinates[:block.size]:
                along += self.l1[c] * coef[c] * inverse * vector[c] * (1 if by_root else self.l1[c])
            for c in block.coordinates[:block.size]:
                radial, bend = along * self.l1[c] * coef[c] * inverse, self.l1[c] * inverse
                if by_root:
                    across = sqrt(self.l2[c] + bend * self.l1[c]) * (vector[c] - radial)
                    vector[c] = across + sqrt(self.l2[c]) * radial
                else:
                    vector[c] = self.l2[c] * vector[c] + bend * (self.l1[c] * vector[c] - radial)

    cdef double shrunk_count(
        self, const double* coef, const double* diagonal, double inflation,
    ) noexcept nogil:
        cdef double total = 0
        for b in range(self.n_blocks):
            block = block_at(self, b)
            norm = norm_of(self, block, coef)
            if norm == 0 and is_penalised(self, block):
                continue
            for c in block.coordinates[:block.size]:
                share = self.l1[c] * coef[c] / norm if norm > 0 else 1
                bend = self.l1[c] / norm * self.l1[c] * (1 - share * share) if norm > 0 else 0
                if diagonal[c] > 0 and self.lower[c] < coef[c] < self.upper[c]:
                    total += diagonal[c] / (diagonal[c] + inflation * (self.l2[c] + bend))
        return total

    cdef double nearest_subgradient(
        self, const double* coef, const double* scores, const double* norms, double noise,
        double* out,
    ) noexcept nogil:
        cdef double violation = 0
        for b in range(self.n_blocks):
            block = block_at(self, b)
            if is_penalised(self, block):
                miss = block_subgradient(self, block, coef, scores, norms, noise, out)
                violation = max(violation, miss)
            else:
                for c in block.coordinates[:block.size]:
                    out[c] = coordinate_subgradient(self, c, coef[c], scores[c])
        return violation

    cdef double dual_scaling(
        self, const double* coef, const double* scores, bint strict,
    ) noexcept nogil:
        cdef double factor = 1
        for b in range(self.n_blocks):
            block = block_at(self, b)
            if not is_penalised(self, block):
                for c in block.coordinates[:block.size]:
                    factor = min(factor, coordinate_scaling(self, c, coef[c], scores[c], strict))
            elif strict or not self.has_l2:
                factor = min(factor, 1 / dual_norm(self, block, scores))
        return factor

    cdef double gap(self, const double* coef, const double* scores, double scaling) noexcept nogil:
        cdef double total = 0
        for b in range(self.n_blocks):
            block = block_at(self, b)
            if is_penalised(self, block):
                total += block_gap(self, block, coef, scores, scaling)
            else:
                for c in block.coordinates[:block.size]:
                    total += coordinate_gap(self, c, coef[c], scaling * scores[c])
        return total


cdef inline bint is_penalised(GroupLasso penalty, Block block) noexcept nogil:
    return penalty.l1[block.coordinates[0]] > 0


cdef double norm_of(GroupLasso penalty, Block block, const double* coef) noexcept nogil:
    cdef double total = 0, largest = 0
    for c in block.coordinates[:block.size]:
        largest = max(largest, fabs(penalty.l1[c] * coef[c]))
    if largest == 0:
        return 0
    largest = max(largest, DBL_MIN)  # so that its inverse is finite
    inverse = 1 / largest
    for c in block.coordinates[:block.size]:
        share = penalty.l1[c] * coef[c] * inverse
        total += share * share
    return largest * sqrt(total)


cdef double dual_norm(GroupLasso penalty, Block block, const double* scores) noexcept nogil:
    cdef double total = 0
    for c in block.coordinates[:block.size]:
        share = clip(scores[c], penalty.lower[c], penalty.upper[c]) / penalty.l1[c]
        total += share * share
    return sqrt(total)


cdef double block_subgradient(
    GroupLasso penalty, Block block, const double* coef, const double* scores, const double* norms,
    double noise, double* out,
) noexcept nogil:
    cdef double miss = 0
    norm = norm_of(penalty, block, coef)
    length = max(dual_norm(penalty, block, scores), 1.0) if norm == 0 else 1.0
    for c in block.coordinates[:block.size]:
        if is_blocked(penalty, c, coef[c], scores[c]):
            out[c] = scores[c]
        elif norm == 0:
            out[c] = scores[c] / length
        else:
            out[c] = penalty.l2[c] * coef[c] + penalty.l1[c] * coef[c] / norm * penalty.l1[c]
        miss += (max(fabs(scores[c] - out[c]) - noise * norms[c], 0.0) / penalty.l1[c]) ** 2
    return sqrt(miss)


cdef double block_gap(
    GroupLasso penalty, Block block, const double* coef, const double* scores, double scaling,
) noexcept nogil:
    """g(w) - z . w + g*(z). Since l2 / l1^2 is one number k, g* is (|z / l1| - 1)+^2 / 2k."""
    total, first = norm_of(penalty, block, coef), block.coordinates[0]
    for c in block.coordinates[:block.size]:
        total += coef[c] * (penalty.l2[c] * coef[c] / 2 - scaling * scores[c])
    if penalty.has_l2:
        excess = max(scaling * dual_norm(penalty, block, scores) - 1, 0.0) * penalty.l1[first]
        total += excess / penalty.l2[first] * excess / 2
    return total
