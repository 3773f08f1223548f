"""The sparse-group lasso (Simon, Friedman, Hastie and Tibshirani, 2013).

It is the group lasso plus sum(own |w|). That term takes up to `own` from each score, and the group
lasso answers for what is left, so most methods here soft-threshold and then call its.
"""

from libc.math cimport INFINITY, copysign, fabs, hypot, isinf, sqrt
from libc.stdint cimport int32_t

from riata._kernels.memory cimport reserve
from riata._penalties.blocks cimport Block, block_at
from riata._penalties.coordinate cimport soft_threshold
from riata._penalties.group_lasso cimport GroupLasso, norm_of
from riata._penalties.penalty cimport clip, feature_of, l1_weight, pull, unit_size

cdef enum:
    MOST_STEPS = 60


cdef struct Pulls:  # scores, from which `dual_norm` takes each pull per unit of L1 weight
    Py_ssize_t count
    const double* scores
    const int32_t* coordinates  # NULL where the scores are those of `unit`, in order
    Py_ssize_t unit


cdef class SparseGroup(GroupLasso):
    """`spec.within_groups`, which is above 0 and below 1, is the share of the lasso term."""

    cdef double within
    cdef double* own   # by coordinate: the weight of |w|. `l1` has that in the group's norm
    cdef double* rest  # scratch, by coordinate

    def __init__(self, spec, *args):
        GroupLasso.__init__(self, spec, *args)
        self.within = spec.within_groups

    cdef int restrict_to(self, Py_ssize_t count, const int32_t* features) except -1 nogil:
        GroupLasso.restrict_to(self, count, features)
        reserve(self, &self.own, self.size)
        return reserve(self, &self.rest, self.size)

    cdef void set_alpha(self, double alpha) noexcept nogil:
        GroupLasso.set_alpha(self, alpha)
        for b in range(self.n_blocks):
            block = block_at(self, b)
            share = self.within / sqrt(block.size // self.outputs)
            for c in block.coordinates[:block.size]:
                self.own[c] = share * self.l1[c]
                self.l1[c] *= 1 - self.within

    cdef double entry_alpha(self, Py_ssize_t unit, const double* scores) noexcept nogil:
        return dual_norm(self, Pulls(unit_size(self, unit) * self.outputs, scores, NULL, unit))

    cdef void minimise(
        self, Block block, const double* curvatures, const double* slopes, double* out,
    ) noexcept nogil:
        for i in range(block.size):
            out[i] = soft_threshold(slopes[i], self.own[block.coordinates[i]])
        GroupLasso.minimise(self, block, curvatures, out, out)

    cdef double value(self, const double* coef) noexcept nogil:
        total = GroupLasso.value(self, coef)
        for c in range(self.size):
            total += self.own[c] * fabs(coef[c])
        return total

    cdef double block_change(
        self, Block block, const double* before, const double* after,
    ) noexcept nogil:
        total = GroupLasso.block_change(self, block, before, after)
        for c in block.coordinates[:block.size]:
            total += self.own[c] * (fabs(after[c]) - fabs(before[c]))
        return total

    cdef bint expand(
        self, Block block, const double* coef, double* gradient, double* diagonal, double* radial,
    ) noexcept nogil:
        """The derivatives hold for the coordinates that are not zero."""
        is_smooth = GroupLasso.expand(self, block, coef, gradient, diagonal, radial)
        for c in block.coordinates[:block.size]:
            gradient[c] += copysign(self.own[c], coef[c])
        return is_smooth

    cdef void project_orthant(self, const double* reference, double* point) noexcept nogil:
        for c in range(self.size):
            if self.own[c] > 0 and not (reference[c] and (point[c] > 0) == (reference[c] > 0)):
                point[c] = 0
        GroupLasso.project_orthant(self, reference, point)

    cdef void centre_outputs(self, double* coef) noexcept nogil:
        for b in range(self.n_blocks):
            block = block_at(self, b)
            norm = norm_of(self, block, coef)
            for i in range(block.size // self.outputs):
                c = block.coordinates[i * self.outputs]
                if self.lower[c] == -INFINITY and self.upper[c] == INFINITY:
                    norm = centre_feature(self, c, coef + c, norm)

    cdef Py_ssize_t list_active(
        self, const double* coef, const double* diagonal, int32_t* active,
    ) noexcept nogil:
        return GroupLasso.list_active(self, coef, off_kinks(self, coef, diagonal), active)

    cdef double shrunk_count(
        self, const double* coef, const double* diagonal, double inflation,
    ) noexcept nogil:
        return GroupLasso.shrunk_count(self, coef, off_kinks(self, coef, diagonal), inflation)

    cdef double nearest_subgradient(
        self, const double* coef, const double* scores, const double* norms, double noise,
        double* out,
    ) noexcept nogil:
        """The violation is a share of the weight that the group would have with no lasso term."""
        for c in range(self.size):
            self.rest[c] = scores[c] - own_subgradient(self, c, coef[c], scores[c])
        violation = GroupLasso.nearest_subgradient(self, coef, self.rest, norms, noise, out)
        for c in range(self.size):
            whole = out[c] + own_subgradient(self, c, coef[c], scores[c])
            out[c] = scores[c] if out[c] == self.rest[c] else whole  # a score that is met, exactly
        return (1 - self.within) * violation

    cdef double dual_scaling(
        self, const double* coef, const double* scores, bint strict,
    ) noexcept nogil:
        for c in range(self.size):  # the group lasso answers for the blocks with no L1 weight
            self.rest[c] = 0 if self.l1[c] > 0 else scores[c]
        factor = GroupLasso.dual_scaling(self, coef, self.rest, strict)
        if strict or not self.has_l2:
            for b in range(self.n_blocks):
                block = block_at(self, b)
                if self.l1[block.coordinates[0]] > 0:
                    entry = dual_norm(self, Pulls(block.size, scores, block.coordinates, 0))
                    factor = min(factor, self.alpha / entry)
        return factor

    cdef double gap(self, const double* coef, const double* scores, double scaling) noexcept nogil:
        """The conjugate is the group lasso's at the soft-thresholded scores."""
        cdef double total = 0
        for c in range(self.size):
            score, own = scaling * scores[c], self.own[c]
            self.rest[c] = score - clip(score, -own, own)
            total += own * fabs(coef[c]) - clip(score, -own, own) * coef[c]
        return total + GroupLasso.gap(self, coef, self.rest, 1)


cdef inline double own_subgradient(
    SparseGroup penalty, Py_ssize_t c, double w, double score,
) noexcept nogil:
    return copysign(penalty.own[c], w) if w else clip(score, -penalty.own[c], penalty.own[c])


cdef const double* off_kinks(
    SparseGroup penalty, const double* coef, const double* diagonal,
) noexcept nogil:
    """The diagonal, in which a coordinate on its own kink passes for a constant column."""
    for c in range(penalty.size):
        penalty.rest[c] = 0 if coef[c] == 0 and penalty.own[c] > 0 else diagonal[c]
    return penalty.rest


cdef inline double pull_at(SparseGroup penalty, Pulls pulls, Py_ssize_t i) noexcept nogil:
    if pulls.coordinates:
        c = pulls.coordinates[i]
        j, score = penalty.features[c // penalty.outputs], pulls.scores[c]
    else:
        j, score = feature_of(penalty, pulls.unit, i // penalty.outputs), pulls.scores[i]
    force = pull(penalty, j, score)
    return force / l1_weight(penalty, j) if force > 0 else 0


cdef double dual_norm(SparseGroup penalty, Pulls pulls) noexcept nogil:
    """The alpha at which |soft(pulls, within alpha)| = (1 - within) sqrt(size) alpha.

    The difference is convex and falling in alpha, so Newton's method rises steadily to its root
    from that of the largest pull alone. It works in units of that pull, where no square overflows.
    """
    cdef double largest = 0, t = penalty.within
    for i in range(pulls.count):
        largest = max(largest, pull_at(penalty, pulls, i))
    if largest == 0 or isinf(largest):
        return largest
    radius = (1 - t) * sqrt(pulls.count // penalty.outputs)
    alpha = 1 / (t + radius)
    for _ in range(MOST_STEPS):
        total = squares = 0.0
        for i in range(pulls.count):
            excess = max(pull_at(penalty, pulls, i) / largest - t * alpha, 0.0)
            total, squares = total + excess, squares + excess * excess
        step = (sqrt(squares) - radius * alpha) / (t * total / sqrt(squares) + radius)
        if not step > 1e-16 * alpha:
            break
        alpha += step
    return largest * alpha


cdef double centre_feature(
    SparseGroup penalty, Py_ssize_t c, double* w, double norm,
) noexcept nogil:
    """Shift one feature's outputs to their least penalty, and return the block's new norm.

    The shift lies between the least and the largest output. It is one of them, or else bisection
    finds it, with the kinks tried first so that zeros are exact.
    """
    cdef double low = INFINITY, high = -INFINITY
    q, before = penalty.outputs, feature_norm(penalty, c, w, 0)
    others = sqrt(max(norm - before, 0.0)) * sqrt(norm + before)
    for k in range(q):
        low, high = min(low, w[k]), max(high, w[k])
    for step in range(q + MOST_STEPS):
        shift = w[step] if step < q else (low + high) / 2
        if low <= shift <= high:
            slope = least_slope(penalty, c, w, shift, others)
            if slope == 0:
                break
            low, high = (shift, high) if slope < 0 else (low, shift)
    for k in range(q):
        w[k] -= shift
    return hypot(others, feature_norm(penalty, c, w, 0))


cdef double feature_norm(
    SparseGroup penalty, Py_ssize_t c, const double* w, double shift,
) noexcept nogil:
    cdef double norm = 0
    for k in range(penalty.outputs):
        norm = hypot(norm, penalty.l1[c] * (w[k] - shift))
    return norm


cdef double least_slope(
    SparseGroup penalty, Py_ssize_t c, const double* w, double shift, double others,
) noexcept nogil:
    """The subgradient in the shift that is nearest 0. `others` is the rest of the block's norm."""
    cdef double total = 0, signs = 0, kinks = 0
    for k in range(penalty.outputs):
        total += shift - w[k]
        signs += (shift > w[k]) - (shift < w[k])
        kinks += shift == w[k]
    if penalty.l1[c] == 0:
        return total
    norm = hypot(others, feature_norm(penalty, c, w, shift))
    bend = penalty.l2[c] + (penalty.l1[c] / norm * penalty.l1[c] if norm > 0 else 0)
    return soft_threshold(bend * total + penalty.own[c] * signs, penalty.own[c] * kinks)
