"""What the engine knows about a penalty g. Each problem has its own.

A *unit* is a set of features that enter together. A *coordinate* is one output of one feature of
the working set. A *score* is minus the loss's derivative in a coordinate, so an optimum has its
scores in the subdifferential dg(w). The *active set* is the coordinates on no kink or bound.
"""

from libc.math cimport NAN, isinf

from riata._kernels.interface cimport require
from riata._kernels.memory cimport address, copy, reserve

import numpy as np


cdef class Penalty(Workspace):
    """With `spec.standardize` and no `scale`, the first pass over X finds the scale."""

    def __init__(self, spec, double l1_ratio, Py_ssize_t outputs, scale):
        require_methods(self)
        self.n_features = self.n_units = spec.n_features
        self.l1_ratio, self.outputs, self.owner = l1_ratio, outputs, (spec, scale)
        self.standardize, self.is_convex = spec.standardize and scale is None, True
        self.factor, self.scale = <double*>address(spec.factor), <double*>address(scale)
        self.lower_bounds = <double*>address(spec.lower)
        self.upper_bounds = <double*>address(spec.upper)

    def proximal_point(self, double alpha, point, metric):
        """`prox` over all features, and the penalty's value there."""
        point, features = np.array(point, float), np.arange(self.n_features, dtype=np.int32)
        self.restrict_to(self.n_features, <int32_t*>address(features))
        self.set_alpha(alpha)
        self.prox(<double*>address(metric), <double*>address(point))
        return point, self.value(<double*>address(point))

    cdef bint is_forced(self, Py_ssize_t unit) noexcept nogil:
        """Whether a unit may be non-zero at every alpha."""
        for i in range(unit_size(self, unit)):
            j = feature_of(self, unit, i)
            lower, upper = lower_of(self, j), upper_of(self, j)
            if lower > 0 or upper < 0 or (l1_weight(self, j) == 0 and lower < upper):
                return True
        return False

    cdef double alpha_max(self, const double* scores) except -1 nogil:
        """The largest entry alpha of a penalised unit, given the scores of all features."""
        cdef double largest = 0
        cdef double* own = NULL
        q = self.outputs
        reserve(self, &own, q)
        for unit in range(self.n_units):
            if l1_weight(self, feature_of(self, unit, 0)) > 0:
                if self.unit_start:
                    reserve(self, &own, q * unit_size(self, unit))
                    for i in range(unit_size(self, unit)):
                        copy(q, scores + q * feature_of(self, unit, i), own + q * i)
                entry = self.entry_alpha(unit, own if self.unit_start else scores + q * unit)
                largest = max(largest, entry)
        return largest

    cdef int restrict_to(self, Py_ssize_t count, const int32_t* features) except -1 nogil:
        """Describe only these features from the next `set_alpha` on."""
        self.size, self.features = count * self.outputs, features
        reserve(self, &self.l1, self.size)
        reserve(self, &self.l2, self.size)
        reserve(self, &self.lower, self.size)
        reserve(self, &self.upper, self.size)
        return 0

    cdef void set_alpha(self, double alpha) noexcept nogil:
        """An infinite alpha holds each penalised coordinate as near zero as its bounds allow."""
        cdef Py_ssize_t q = self.outputs
        cdef bint has_free = False
        strength, l1_ratio = 0 if isinf(alpha) else alpha, self.l1_ratio
        self.alpha, self.has_l2 = alpha, l1_ratio < 1 and strength > 0
        for slot in range(self.size // q):
            j = self.features[slot]
            factor, scale = factor_of(self, j), scale_of(self, j)
            lower, upper = lower_of(self, j), upper_of(self, j)
            if isinf(alpha) and factor > 0:
                lower = upper = clip(0, lower, upper)
            l1 = strength * l1_weight(self, j)
            l2 = strength * (1 - l1_ratio) * factor * scale * scale
            for c in range(slot * q, slot * q + q):
                self.l1[c], self.l2[c], self.lower[c], self.upper[c] = l1, l2, lower, upper
            has_free |= is_free(self, slot * q)
        self.has_free = has_free

    cdef double reweight(self, const double* coef) noexcept nogil:
        """A concave penalty sets `l1` to its slopes at `coef`, and returns how far they moved."""
        return 0

    cdef double entry_alpha(self, Py_ssize_t unit, const double* scores) noexcept nogil:
        """The alpha below which a unit at zero, with these scores, violates the KKT conditions."""
        return NAN

    cdef double value(self, const double* coef) noexcept nogil:
        return NAN

    cdef double change(self, const double* before, const double* after) noexcept nogil:
        """value(after) - value(before), without cancellation."""
        return NAN

    cdef void prox(self, const double* metric, double* point) noexcept nogil:
        """point = argmin_w sum_c metric_c (w_c - point_c)^2 / 2 + g(w)."""

    cdef void project_orthant(self, const double* reference, double* point) noexcept nogil:
        """Stop a step from `reference` at kinks and bounds, and hold what is already on one."""

    cdef double nearest_subgradient(
        self, const double* coef, const double* scores, const double* norms, double noise,
        double* out,
    ) noexcept nogil:
        """Set `out` to the point of dg(coef) nearest the scores, and return the KKT violation.

        That is the largest distance beyond `noise` times a norm, as a share of its L1 weight.
        """
        return NAN

    cdef double dual_scaling(
        self, const double* coef, const double* scores, bint strict,
    ) noexcept nogil:
        """The largest factor in [0, 1] on the scores that keeps the conjugate g* finite.

        `strict` also keeps it small, where a tiny l2 or a distant bound would make it huge.
        """
        return NAN

    cdef double gap(self, const double* coef, const double* scores, double scaling) noexcept nogil:
        """The Fenchel-Young gap g(w) + g*(z) - z . w, at z = scaling * scores."""
        return NAN

    cdef void centre_outputs(self, double* coef) noexcept nogil:
        """Add to all outputs of each feature the number that makes their penalty least."""

    cdef Py_ssize_t list_active(
        self, const double* coef, const double* diagonal, int32_t* active,
    ) noexcept nogil:
        """List and count the active set, without the constant columns."""
        return 0

    cdef void add_curvatures(self, const double* coef, double* out) noexcept nogil:
        """Add the diagonal of the penalty's Hessian on the active set, or a little more."""

    cdef void curve(self, const double* coef, bint by_root, double* vector) noexcept nogil:
        """Multiply by that Hessian, or by an R such that it is R R'."""

    cdef double shrunk_count(
        self, const double* coef, const double* diagonal, double inflation,
    ) noexcept nogil:
        """The sum of h / (h + inflation * the penalty's curvature) over the active set."""
        return NAN


cdef int require_methods(Penalty p) except -1:
    require(p, "entry_alpha", <void*>p.entry_alpha != <void*>Penalty.entry_alpha)
    require(p, "value", <void*>p.value != <void*>Penalty.value)
    require(p, "change", <void*>p.change != <void*>Penalty.change)
    require(p, "prox", <void*>p.prox != <void*>Penalty.prox)
    require(p, "project_orthant", <void*>p.project_orthant != <void*>Penalty.project_orthant)
    require(
        p, "nearest_subgradient", <void*>p.nearest_subgradient != <void*>Penalty.nearest_subgradient
    )
    require(p, "dual_scaling", <void*>p.dual_scaling != <void*>Penalty.dual_scaling)
    require(p, "gap", <void*>p.gap != <void*>Penalty.gap)
    require(p, "centre_outputs", <void*>p.centre_outputs != <void*>Penalty.centre_outputs)
    require(p, "list_active", <void*>p.list_active != <void*>Penalty.list_active)
    require(p, "add_curvatures", <void*>p.add_curvatures != <void*>Penalty.add_curvatures)
    require(p, "curve", <void*>p.curve != <void*>Penalty.curve)
    require(p, "shrunk_count", <void*>p.shrunk_count != <void*>Penalty.shrunk_count)
    return 0
