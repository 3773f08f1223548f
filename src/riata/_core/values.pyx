"""Checks of an array's values, without the fixed cost of a NumPy reduction."""

from libc.math cimport NAN, fabs

from riata._core.memory cimport address


def largest_magnitude(array):
    """Of a contiguous float64 array: 0 if it is empty, and NaN if it holds one."""
    cdef Py_ssize_t size = array.size
    cdef double largest = 0
    for value in (<const double*>address(array))[:size]:
        if not fabs(value) <= largest:
            if value != value:
                return NAN
            largest = fabs(value)
    return largest
