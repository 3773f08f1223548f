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
