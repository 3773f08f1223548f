cdef inline double total_of(Py_ssize_t n, const double* x) noexcept nogil:
    """Pairwise summation, whose error hardly grows with n (Higham, 1993)."""
    cdef double sums[4]
    cdef Py_ssize_t i, k
    if n > 128:
        return total_of(n // 8 * 4, x) + total_of(n - n // 8 * 4, x + n // 8 * 4)
    sums[:] = [0, 0, 0, 0]
    for i in range(n // 4):
        for k in range(4):
            sums[k] += x[4 * i + k]
    for i in range(n // 4 * 4, n):
        sums[0] += x[i]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])
