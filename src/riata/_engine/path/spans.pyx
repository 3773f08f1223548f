"""Rules out the sparse columns that are too short to enter, whatever their signs.

A column x with k entries meets only k rows. With row weights s, and theta = sqrt(s) e,

    |x . theta|  <=  span * max |e|,    where span^2 = k sum(s x^2).

In text and other data with a long tail, this shows that most columns need not be read at all.
A *tier* is the leading 16 bits of a span over its L1 weight, so it is compared as they are.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from riata._kernels.blas cimport largest
from riata._kernels.memory cimport reserve
from riata._penalties.penalty cimport l1_weight


cdef class Spans(Workspace):
    cdef int measure(self, Moments moments, Penalty penalty) except -1 nogil:
        self.n_features = penalty.n_features
        reserve(self, &self.tiers, self.n_features)
        for j in range(self.n_features):
            square = moments.mean[j] * moments.mean[j] + moments.deviation[j] * moments.deviation[j]
            span, weight = sqrt(moments.design.column_entries(j) * square), l1_weight(penalty, j)
            self.tiers[j] = tier_of(span / weight if weight > 0 else INFINITY)
        return 0

    cdef void mark(self, uint16_t least, const uint8_t* holds, uint8_t* wanted) noexcept nogil:
        """Add to `wanted` the features of at least that tier that are not held."""
        tiers, count = self.tiers, self.n_features
        for j in range(count):
            wanted[j] |= (tiers[j] >= least) & (holds[j] == 0)

    cdef Py_ssize_t select(
        self, uint16_t least, Py_ssize_t first, Py_ssize_t count, int32_t* out,
    ) noexcept nogil:
        """List those of `count` features that are of at least that tier."""
        cdef Py_ssize_t n_listed = 0
        for j in range(first, first + count):
            out[n_listed] = j
            n_listed += self.tiers[j] >= least
        return n_listed


cdef uint16_t least_tier(double alpha, Py_ssize_t n, const double* scaled) noexcept nogil:
    """Of the features that could enter at `alpha`, where `scaled` is e."""
    return tier_of(0.999 * alpha / largest(n, scaled)) if alpha > 0 else 0  # less some rounding


cdef inline uint16_t tier_of(double ratio) noexcept nogil:
    cdef uint64_t bits = 0
    memcpy(&bits, &ratio, sizeof(double))
    return bits >> 48
