cpdef double gap_share(double tol) noexcept nogil
cpdef double estimate_share(double tol) noexcept nogil
cpdef double kkt_share(double tol) noexcept nogil
cdef double rounding_floor(double rounding, double scale) noexcept nogil
