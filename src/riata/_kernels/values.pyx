"""Checks of an array's values, without the fixed cost of a NumPy reduction."""

from libc.math cimport INFINITY, NAN, fabs
from numpy cimport PyArray_SIZE, import_array, ndarray

from riata._kernels.memory cimport address

import_array()


def largest_magnitude(ndarray array not None):
    """Of a contiguous float64 array: 0 if it is empty, and NaN if it holds one."""
    cdef double largest = 0
    for value in (<const double*>address(array))[:PyArray_SIZE(array)]:
        if not fabs(value) <= largest:
            if value != value:
                return NAN
            largest = fabs(value)
    return largest


def extremes(ndarray array not None):
    """The least and the greatest value in a contiguous float64 array that holds no NaN."""
    cdef double least = INFINITY, greatest = -INFINITY
    for value in (<const double*>address(array))[:PyArray_SIZE(array)]:
        least, greatest = min(least, value), max(greatest, value)
    return least, greatest
