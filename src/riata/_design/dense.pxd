from riata._design.stored cimport Reader, StoredDesign


cdef struct Strip:  # where one line lies, and how to read it
    const char* data
    Py_ssize_t stride
    Reader read
    bint is_double
    Py_ssize_t source  # the number of the array that it lies in


cdef class DenseDesign(StoredDesign):
    cdef Py_ssize_t line_stride, item_stride  # in bytes
    cdef const Strip* strips  # one for each line, or NULL if those strides find them

    cdef Strip strip(self, Py_ssize_t line) noexcept nogil
    cdef void read_line(
        self, Py_ssize_t line, Py_ssize_t first, Py_ssize_t count, double* out,
    ) noexcept nogil
    cdef void read_across(
        self, Py_ssize_t position, Py_ssize_t first, Py_ssize_t count, double* out,
    ) noexcept nogil


cdef inline bint is_plain(Strip strip) noexcept nogil:
    return strip.is_double and strip.stride == sizeof(double)


cdef inline double entry(Strip strip, Py_ssize_t position) noexcept nogil:
    cdef double value
    data = strip.data + position * strip.stride
    if strip.is_double:
        return (<const double*>data)[0]
    strip.read(data, 0, 1, &value)
    return value


cdef inline const double* as_doubles(
    Strip strip, Py_ssize_t first, Py_ssize_t count, double* buffer,
) noexcept nogil:
    """Part of a line: where it lies if it needs no conversion, and else in `buffer`."""
    if is_plain(strip):
        return <const double*>strip.data + first
    strip.read(strip.data + first * strip.stride, strip.stride, count, buffer)
    return buffer
