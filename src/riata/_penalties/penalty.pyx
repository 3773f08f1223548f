"""The penalty over all features: which of them can leave zero, and at what alpha.

A *unit* is a set of features that enter together. Here each feature is one; see also `groups`.
"""

from riata._kernels.memory cimport address, copy, reserve


cdef class Penalty(Workspace):
    """alpha * sum_j factor_j (l1_ratio |scale_j w_j| + (1 - l1_ratio) (scale_j w_j)^2 / 2).

    With `standardize` and no `scale`, the scale is the deviation that the first pass over X finds.
    """

    def __init__(
        self, Py_ssize_t n_features, double l1_ratio, factor=None, lower=None, upper=None,
        scale=None, bint standardize=False, Py_ssize_t outputs=1,
    ):
        self.n_features = self.n_units = n_features
        self.l1_ratio, self.outputs = l1_ratio, outputs
        self.standardize = standardize and scale is None
        self.owner = factor, lower, upper, scale
        self.factor, self.scale = <double*>address(factor), <double*>address(scale)
        self.lower, self.upper = <double*>address(lower), <double*>address(upper)

    cdef double entry_alpha(self, Py_ssize_t unit, const double* scores) noexcept nogil:
        """The alpha below which a unit leaves zero, given its scores (features x outputs)."""
        cdef double largest = 0
        for k in range(self.outputs):
            largest = max(largest, pull(self, unit, scores[k]))
        return largest / l1_weight(self, unit) if largest > 0 else 0

    cdef bint is_forced(self, Py_ssize_t unit) noexcept nogil:
        """Whether a unit may be non-zero at every alpha."""
        for i in range(unit_size(self, unit)):
            j = feature_of(self, unit, i)
            lower, upper = lower_of(self, j), upper_of(self, j)
            if lower > 0 or upper < 0 or (l1_weight(self, j) == 0 and lower < upper):
                return True
        return False

    cdef double alpha_max(self, const double* scores, Workspace scratch) except -1 nogil:
        """The largest entry alpha of a penalised unit, given the scores of all features."""
        cdef double largest = 0
        cdef double* own = NULL
        q = self.outputs
        reserve(scratch, &own, q)
        for unit in range(self.n_units):
            if l1_weight(self, feature_of(self, unit, 0)) > 0:
                if self.unit_start:
                    reserve(scratch, &own, q * unit_size(self, unit))
                    for i in range(unit_size(self, unit)):
                        copy(q, scores + q * feature_of(self, unit, i), own + q * i)
                entry = self.entry_alpha(unit, own if self.unit_start else scores + q * unit)
                largest = max(largest, entry)
        return largest
