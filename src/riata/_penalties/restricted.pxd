from libc.math cimport INFINITY, copysign, fabs, isinf
from libc.stdint cimport int32_t

from riata._kernels.memory cimport Workspace
from riata._penalties.penalty cimport Penalty


cdef class Terms(Workspace):
    cdef Penalty penalty
    cdef Py_ssize_t size
    cdef double alpha
    cdef bint separable, has_dual, has_free, has_l2
    cdef const int32_t* features
    cdef double* l1
    cdef double* l2
    cdef double* lower
    cdef double* upper

    cdef int cover(self, Py_ssize_t count, const int32_t* features) except -1 nogil
    cdef void set_alpha(self, double alpha) noexcept nogil
    cdef double value(self, const double* coef) noexcept nogil
    cdef double change(self, const double* before, const double* after) noexcept nogil
    cdef void prox(self, const double* metric, double* point) noexcept nogil
    cdef void confine(self, const double* reference, double* point) noexcept nogil
    cdef double nearest_subgradient(
        self, const double* coef, const double* scores, const double* norms, double noise,
        double* out,
    ) noexcept nogil
    cdef double shrink(self, const double* coef, const double* scores, bint strict) noexcept nogil
    cdef double gap(self, const double* coef, const double* scores, double shrink) noexcept nogil
    cdef void level(self, double* coef) noexcept nogil
    cdef Py_ssize_t list_face(
        self, const double* coef, const double* diagonal, int32_t* face,
    ) noexcept nogil
    cdef void add_curvatures(self, const double* coef, double* out) noexcept nogil
    cdef void curve(self, const double* coef, bint by_root, double* vector) noexcept nogil
    cdef double shrunk_count(
        self, const double* coef, const double* diagonal, double inflation,
    ) noexcept nogil


cdef inline double tie() noexcept nogil:
    """A score within this share of its L1 weight is on it, so that alpha_max gives exact zeros."""
    return 1e-13


cdef inline double clip(double x, double lower, double upper) noexcept nogil:
    return min(max(x, lower), upper)


cdef inline double soft_threshold(double x, double threshold) noexcept nogil:
    return 0 if fabs(x) <= threshold * (1 + tie()) else x - copysign(threshold, x)


cdef inline double minimiser(
    Terms terms, Py_ssize_t c, double curvature, double slope,
) noexcept nogil:
    """argmin_w curvature w^2 / 2 - slope w + l1 |w| + l2 w^2 / 2, within the bounds."""
    w = soft_threshold(slope, terms.l1[c]) / (curvature + terms.l2[c]) if curvature > 0 else 0
    return clip(w, terms.lower[c], terms.upper[c])


cdef inline double term_change(Terms terms, Py_ssize_t c, double old, double new) noexcept nogil:
    return terms.l1[c] * (fabs(new) - fabs(old)) + terms.l2[c] * (new - old) * (new + old) / 2


cdef inline bint is_blocked(Terms terms, Py_ssize_t c, double w, double score) noexcept nogil:
    """Whether `score` pushes the coordinate against a bound that it is on."""
    return (score >= 0 and w >= terms.upper[c]) or (score <= 0 and w <= terms.lower[c])


cdef inline bint is_free(Terms terms, Py_ssize_t c) noexcept nogil:
    return terms.l1[c] == 0 and terms.l2[c] == 0 and terms.lower[c] < terms.upper[c]


cdef inline bint is_smooth(Terms terms, Py_ssize_t c, double w) noexcept nogil:
    """Whether w is on no kink or bound."""
    return (terms.lower[c] < w) & (w < terms.upper[c]) & ((w != 0) | (terms.l1[c] == 0))


cdef inline double coordinate_subgradient(
    Terms terms, Py_ssize_t c, double w, double score,
) noexcept nogil:
    """The point of dg(w) that is nearest to `score`."""
    cdef double l1 = terms.l1[c], smooth = terms.l2[c] * w
    cdef double low = -INFINITY if w <= terms.lower[c] else smooth + (l1 if w > 0 else -l1)
    cdef double high = INFINITY if w >= terms.upper[c] else smooth + (-l1 if w < 0 else l1)
    return clip(score, low, high)


cdef inline double coordinate_shrink(
    Terms terms, Py_ssize_t c, double w, double score, bint strict,
) noexcept nogil:
    cdef double limit = terms.l1[c] + terms.l2[c] * fabs(w)
    if fabs(score) <= limit:
        return 1
    if strict and limit > 0 and not is_blocked(terms, c, w, score):
        return limit / fabs(score)
    if terms.l2[c] == 0 and isinf(terms.upper[c] if score > 0 else terms.lower[c]):
        return limit / fabs(score)
    return 1


cdef inline double coordinate_gap(Terms terms, Py_ssize_t c, double w, double z) noexcept nogil:
    """g(w) + g*(z) - z w, where g*(z) = z u - g(u) at the best u."""
    cdef double u = soft_threshold(z, terms.l1[c])
    if u != 0:
        u = u / terms.l2[c] if terms.l2[c] > 0 else copysign(INFINITY, u)
    u = clip(u, terms.lower[c], terms.upper[c])
    return z * (u - w) + term_change(terms, c, u, w)
