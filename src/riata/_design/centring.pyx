"""Takes means off targets and Gram matrices, leaving a constant exactly 0, and merges means."""

cimport cython

from riata._design.moments cimport check_variance, heaviest_row
from riata._kernels.memory cimport address, copy, pieces
from riata._kernels.simd cimport dot

import numpy as np


cdef double centre(Py_ssize_t n, const double* weights, double* y) noexcept nogil:
    """Take off the weighted mean, and return it."""
    total = step = y[heaviest_row(n, weights)]
    for remaining in reversed(range(3)):  # the second mean corrects the first one's rounding
        for i in range(n):
            y[i] -= step
        step = dot(n, weights, y) if remaining else 0
        total += step
    return total


def centred_targets(targets, weights, bint centred):
    """A copy of `targets` (outputs x rows), centred if so asked, and the means taken off."""
    targets, means = targets.copy(), np.zeros(len(targets))
    cdef Py_ssize_t k, n = len(weights)
    y, s, mean = <double*>address(targets), <double*>address(weights), <double*>address(means)
    if centred:
        for k in range(len(targets)):
            mean[k] = centre(n, s, y + k * n)
    return targets, means


@cython.boundscheck(False)
def weighted_targets(const double[:, :] targets, weights, roots, bint centred):
    """sqrt(weight) (y - mean), the means, and the sums of squares, for targets x rows.

    It is for many targets that lie side by side, as in a C-ordered y, and keeps that layout.
    """
    cdef Py_ssize_t count = targets.shape[0], n = targets.shape[1]
    if targets.strides[0] != sizeof(double):
        raise ValueError("the targets must lie side by side")
    result, sums = np.empty((n, count)), np.zeros((4, count))
    s, root = <double*>address(weights), <double*>address(roots)
    out, shift = <double*>address(result), <double*>address(sums)
    mean, correction, square = shift + count, shift + 2 * count, shift + 3 * count
    with nogil:
        if centred:
            copy(count, &targets[0, heaviest_row(n, s)], shift)
        for i in range(n):
            source, row, weight = &targets[0, i], out + i * count, s[i] * centred
            for k in range(count):
                row[k] = source[k] - shift[k]
                mean[k] += weight * row[k]
        for i in range(n):
            row, weight = out + i * count, root[i]
            for k in range(count):
                row[k] = value = weight * (row[k] - mean[k])
                correction[k] += weight * value
                square[k] += value * value
    return result.T, sums[0] + (sums[1] + centred * sums[2]), sums[3]


@cython.boundscheck(False)
def target_sums(const double[:, :] targets):
    """The sums, and the sums of squares, of targets that lie side by side, in one pass."""
    cdef Py_ssize_t count = targets.shape[0], n = targets.shape[1]
    if targets.strides[0] != sizeof(double):
        raise ValueError("the targets must lie side by side")
    sums = np.zeros((2, count))
    total = <double*>address(sums)
    square = total + count
    with nogil:
        for i in range(0, n - 3, 4):  # four rows at once keep four streams from memory in flight
            a, b, c, d = &targets[0, i], &targets[0, i + 1], &targets[0, i + 2], &targets[0, i + 3]
            for k in range(count):
                w, x, y, z = a[k], b[k], c[k], d[k]
                total[k] += (w + x) + (y + z)
                square[k] += (w * w + x * x) + (y * y + z * z)
        for i in range(n - n % 4, n):
            for k in range(count):
                total[k] += targets[k, i]
                square[k] += targets[k, i] * targets[k, i]
    return sums


cdef void centre_and_mirror(
    double* matrix, Py_ssize_t p, const double* means, const double* variances,
) noexcept nogil:
    for band in range(pieces(p, 16)):  # bands keep the mirror image in the cache
        for j in range(min(16 * band + 16, p)):
            for i in range(max(16 * band, j), min(16 * band + 16, p)):
                value = matrix[j * p + i] - means[i] * means[j]
                if variances[i] == 0 or variances[j] == 0:
                    value = 0
                matrix[j * p + i] = matrix[i * p + j] = value


def centre_gram(matrix, means, products):
    """Turn a triangle of raw sums, in place, into the whole of it less means means'.

    A column of `products`, the sums with other vectors, tells if squares have underflowed.
    """
    cdef Py_ssize_t p = len(means)
    variances = np.empty(p)
    values, mean = <double*>address(matrix), <double*>address(means)
    variance, first = <double*>address(variances), <double*>address(products)
    last = first + p * (<Py_ssize_t>len(products) - 1)
    for j in range(p):
        square = values[j * (p + 1)]
        check_variance(j, square, square != 0 or first[j] != 0 or last[j] != 0)
        variance[j] = variance_of(square, square - mean[j] * mean[j])
    centre_and_mirror(values, p, mean, variance)


def pool_means(weight, other_weight, difference):
    """What merging a second set of rows into a first does, given its mean less the first's.

    Returns its share s of the weight, the move in the mean, and a vector b. The covariance becomes
    (1 - s) C_1 + s C_2 + b b' (Chan, Golub and LeVeque, 1983). The weights may be one a column.
    """
    total = weight + other_weight
    total = np.where(total > 0, total, 1)
    share = other_weight / total
    return share, share * difference, np.sqrt(share * (weight / total)) * difference
