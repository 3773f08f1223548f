from riata._core.stored cimport StoredDesign


cdef class DenseDesign(StoredDesign):
    cdef Py_ssize_t line_stride, item_stride  # in bytes

    cdef void read_line(
        self, Py_ssize_t line, Py_ssize_t first, Py_ssize_t count, double* out,
    ) noexcept nogil
