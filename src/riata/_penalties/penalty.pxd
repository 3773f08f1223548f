from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t

from riata._kernels.memory cimport Workspace


cdef class Penalty(Workspace):
    cdef readonly double l1_ratio
    cdef readonly Py_ssize_t n_features, n_units, outputs
    cdef bint standardize
    cdef object owner
    # One entry per feature. NULL stands for ones, no bounds, or a unit per feature.
    cdef const double* factor
    cdef const double* scale
    cdef const double* lower
    cdef const double* upper
    cdef const int32_t* unit_of
    cdef const int32_t* unit_start
    cdef const int32_t* unit_features

    cdef double entry_alpha(self, Py_ssize_t unit, const double* scores) noexcept nogil
    cdef bint is_forced(self, Py_ssize_t unit) noexcept nogil
    cdef double alpha_max(self, const double* scores, Workspace scratch) except -1 nogil


cdef inline Py_ssize_t unit_size(Penalty penalty, Py_ssize_t unit) noexcept nogil:
    return penalty.unit_start[unit + 1] - penalty.unit_start[unit] if penalty.unit_start else 1


cdef inline bint has_plain_units(Penalty penalty) noexcept nogil:
    """Whether each is one feature with one score."""
    return penalty.outputs == 1 and not penalty.unit_start


cdef inline Py_ssize_t feature_of(Penalty penalty, Py_ssize_t unit, Py_ssize_t i) noexcept nogil:
    return penalty.unit_features[penalty.unit_start[unit] + i] if penalty.unit_start else unit


cdef inline double factor_of(Penalty penalty, Py_ssize_t j) noexcept nogil:
    return penalty.factor[j] if penalty.factor else 1


cdef inline double scale_of(Penalty penalty, Py_ssize_t j) noexcept nogil:
    return penalty.scale[j] if penalty.scale and penalty.scale[j] > 0 else 1


cdef inline double lower_of(Penalty penalty, Py_ssize_t j) noexcept nogil:
    return penalty.lower[j] if penalty.lower else -INFINITY


cdef inline double upper_of(Penalty penalty, Py_ssize_t j) noexcept nogil:
    return penalty.upper[j] if penalty.upper else INFINITY


cdef inline double l1_weight(Penalty penalty, Py_ssize_t j) noexcept nogil:
    return penalty.l1_ratio * factor_of(penalty, j) * scale_of(penalty, j)


cdef inline double pull(Penalty penalty, Py_ssize_t j, double score) noexcept nogil:
    """How hard `score` draws feature j away from zero, in a direction that its bounds allow."""
    if not penalty.lower:
        return fabs(score)
    if score > 0:
        return score if upper_of(penalty, j) > max(lower_of(penalty, j), 0.0) else 0
    return -score if lower_of(penalty, j) < min(upper_of(penalty, j), 0.0) else 0
