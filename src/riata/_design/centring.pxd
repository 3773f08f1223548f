cdef inline double variance_of(double square, double centred) noexcept nogil:
    """A centred sum of squares, or 0 if rounding errors in the raw one could explain it."""
    return centred if centred > 1e-13 * square else 0


cdef double centre(Py_ssize_t n, const double* weights, double* y) noexcept nogil
