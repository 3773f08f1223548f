from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t

from riata._kernels.memory cimport Workspace


cdef class Penalty(Workspace):
    cdef double l1_ratio
    cdef Py_ssize_t n_features, n_units, outputs
    cdef bint standardize
    cdef bint is_separable  # it is exactly the sum of the terms in coordinate.pxd
    cdef bint is_convex
    cdef object owner
    # By feature. NULL stands for ones, no bounds, or a unit for each feature.
    cdef const double* factor
    cdef const double* scale
    cdef const double* lower_bounds
    cdef const double* upper_bounds
    cdef const int32_t* unit_of
    cdef const int32_t* unit_start
    cdef const int32_t* unit_features
    # On the working set, at one alpha. The last four are by coordinate.
    cdef Py_ssize_t size
    cdef double alpha
    cdef bint has_free, has_l2
    cdef const int32_t* features
    cdef double* l1
    cdef double* l2
    cdef double* lower
    cdef double* upper

    cdef bint is_forced(self, Py_ssize_t unit) noexcept nogil
    cdef double alpha_max(self, const double* scores) except -1 nogil
    cdef int restrict_to(self, Py_ssize_t count, const int32_t* features) except -1 nogil
    cdef void set_alpha(self, double alpha) noexcept nogil
    cdef double reweight(self, const double* coef) noexcept nogil

    # A subclass must define the rest.
    cdef double entry_alpha(self, Py_ssize_t unit, const double* scores) noexcept nogil
    cdef double value(self, const double* coef) noexcept nogil
    cdef double change(self, const double* before, const double* after) noexcept nogil
    cdef void prox(self, const double* metric, double* point) noexcept nogil
    cdef void project_orthant(self, const double* reference, double* point) noexcept nogil
    cdef double nearest_subgradient(
        self, const double* coef, const double* scores, const double* norms, double noise,
        double* out,
    ) noexcept nogil
    cdef double dual_scaling(
        self, const double* coef, const double* scores, bint strict,
    ) noexcept nogil
    cdef double gap(self, const double* coef, const double* scores, double scaling) noexcept nogil
    cdef void centre_outputs(self, double* coef) noexcept nogil
    cdef Py_ssize_t list_active(
        self, const double* coef, const double* diagonal, int32_t* active,
    ) noexcept nogil
    cdef void add_curvatures(self, const double* coef, double* out) noexcept nogil
    cdef void curve(self, const double* coef, bint by_root, double* vector) noexcept nogil
    cdef double shrunk_count(
        self, const double* coef, const double* diagonal, double inflation,
    ) noexcept nogil


cdef inline double clip(double x, double lower, double upper) noexcept nogil:
    return min(max(x, lower), upper)


cdef inline bint is_free(Penalty penalty, Py_ssize_t c) noexcept nogil:
    """Whether a coordinate can move, and has no penalty."""
    return penalty.l1[c] == 0 and penalty.l2[c] == 0 and penalty.lower[c] < penalty.upper[c]


cdef inline bint may_force(Penalty penalty) noexcept nogil:
    """Whether `is_forced` could hold for some unit."""
    return penalty.factor or penalty.lower_bounds or penalty.l1_ratio == 0


cdef inline Py_ssize_t unit_of(Penalty penalty, Py_ssize_t j) noexcept nogil:
    return penalty.unit_of[j] if penalty.unit_of else j


cdef inline Py_ssize_t unit_size(Penalty penalty, Py_ssize_t unit) noexcept nogil:
    return penalty.unit_start[unit + 1] - penalty.unit_start[unit] if penalty.unit_start else 1


cdef inline bint has_plain_units(Penalty penalty) noexcept nogil:
    """Whether each unit is one feature with one score."""
    return penalty.outputs == 1 and not penalty.unit_start


cdef inline Py_ssize_t feature_of(Penalty penalty, Py_ssize_t unit, Py_ssize_t i) noexcept nogil:
    return penalty.unit_features[penalty.unit_start[unit] + i] if penalty.unit_start else unit


cdef inline double factor_of(Penalty penalty, Py_ssize_t j) noexcept nogil:
    return penalty.factor[j] if penalty.factor else 1


cdef inline double scale_of(Penalty penalty, Py_ssize_t j) noexcept nogil:
    return penalty.scale[j] if penalty.scale and penalty.scale[j] > 0 else 1


cdef inline double lower_of(Penalty penalty, Py_ssize_t j) noexcept nogil:
    return penalty.lower_bounds[j] if penalty.lower_bounds else -INFINITY


cdef inline double upper_of(Penalty penalty, Py_ssize_t j) noexcept nogil:
    return penalty.upper_bounds[j] if penalty.upper_bounds else INFINITY


cdef inline double l1_weight(Penalty penalty, Py_ssize_t j) noexcept nogil:
    return penalty.l1_ratio * factor_of(penalty, j) * scale_of(penalty, j)


cdef inline double pull(Penalty penalty, Py_ssize_t j, double score) noexcept nogil:
    """How hard `score` draws feature j away from zero, in a direction that its bounds allow."""
    if not penalty.lower_bounds:
        return fabs(score)
    if score > 0:
        return score if upper_of(penalty, j) > max(lower_of(penalty, j), 0.0) else 0
    return -score if lower_of(penalty, j) < min(upper_of(penalty, j), 0.0) else 0
