"""The formulas for one coordinate, with g(w) = l1 |w| + l2 w^2 / 2 on [lower, upper].

They are inline, so that a sweep makes no virtual call for a coordinate's penalty.
"""

from libc.math cimport INFINITY, copysign, fabs, isinf

from riata._penalties.penalty cimport Penalty, clip


cdef inline double tie() noexcept nogil:
    """A score within this share of its L1 weight is on it, so that alpha_max gives exact zeros."""
    return 1e-13


cdef inline double soft_threshold(double x, double threshold) noexcept nogil:
    return 0 if fabs(x) <= threshold * (1 + tie()) else x - copysign(threshold, x)


cdef inline double minimiser(
    Penalty penalty, Py_ssize_t c, double curvature, double slope,
) noexcept nogil:
    """argmin_w curvature w^2 / 2 - slope w + l1 |w| + l2 w^2 / 2, within the bounds."""
    w = soft_threshold(slope, penalty.l1[c]) / (curvature + penalty.l2[c]) if curvature > 0 else 0
    return clip(w, penalty.lower[c], penalty.upper[c])


cdef inline double term_change(
    Penalty penalty, Py_ssize_t c, double old, double new,
) noexcept nogil:
    return penalty.l1[c] * (fabs(new) - fabs(old)) + penalty.l2[c] * (new - old) * (new + old) / 2


cdef inline bint is_blocked(Penalty penalty, Py_ssize_t c, double w, double score) noexcept nogil:
    """Whether `score` pushes the coordinate against a bound that it is on."""
    return (score >= 0 and w >= penalty.upper[c]) or (score <= 0 and w <= penalty.lower[c])


cdef inline bint is_smooth(Penalty penalty, Py_ssize_t c, double w) noexcept nogil:
    """Whether w is on no kink or bound."""
    return (penalty.lower[c] < w) & (w < penalty.upper[c]) & ((w != 0) | (penalty.l1[c] == 0))


cdef inline double coordinate_subgradient(
    Penalty penalty, Py_ssize_t c, double w, double score,
) noexcept nogil:
    """The point of dg(w) that is nearest to `score`."""
    cdef double l1 = penalty.l1[c], smooth = penalty.l2[c] * w
    cdef double low = -INFINITY if w <= penalty.lower[c] else smooth + (l1 if w > 0 else -l1)
    cdef double high = INFINITY if w >= penalty.upper[c] else smooth + (-l1 if w < 0 else l1)
    return clip(score, low, high)


cdef inline double coordinate_scaling(
    Penalty penalty, Py_ssize_t c, double w, double score, bint strict,
) noexcept nogil:
    cdef double limit = penalty.l1[c] + penalty.l2[c] * fabs(w)
    if fabs(score) <= limit:
        return 1
    if strict and limit > 0 and not is_blocked(penalty, c, w, score):
        return limit / fabs(score)
    if penalty.l2[c] == 0 and isinf(penalty.upper[c] if score > 0 else penalty.lower[c]):
        return limit / fabs(score)
    return 1


cdef inline double coordinate_gap(Penalty penalty, Py_ssize_t c, double w, double z) noexcept nogil:
    """g(w) + g*(z) - z w, where g*(z) = z u - g(u) at the best u."""
    cdef double u = soft_threshold(z, penalty.l1[c])
    if u != 0:
        u = u / penalty.l2[c] if penalty.l2[c] > 0 else copysign(INFINITY, u)
    u = clip(u, penalty.lower[c], penalty.upper[c])
    return z * (u - w) + term_change(penalty, c, u, w)
