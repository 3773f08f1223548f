"""What `tol` asks of a fit, whichever solver makes it."""

cimport cython


cpdef double gap_share(double tol) noexcept nogil:
    """The largest duality gap of a converged fit, as a share of the null objective."""
    return 2 * tol


cpdef double estimate_share(double tol) noexcept nogil:
    """The largest estimate of objective - optimum, as a share of the null objective."""
    return tol / 100


cpdef double kkt_share(double tol) noexcept nogil:
    """The largest violation of a KKT condition, as a share of its L1 weight."""
    return 100 * tol


cdef double rounding_floor(double rounding, double scale) noexcept nogil:
    """The gap that this rounding error excuses, in an objective of this size."""
    return min(4 * rounding, 1e-9 * scale)


@cython.ufunc
cdef double gap_target(
    double tol, double null_objective, double objective, double rounding,
) noexcept nogil:
    """The largest gap of a converged fit, with the floor that rounding sets."""
    floor = rounding_floor(rounding, max(null_objective, objective))
    return max(gap_share(tol) * null_objective, floor)
