from libc.stdint cimport uint8_t

from riata._design.design cimport Design


ctypedef void (*Reader)(
    const char* data, Py_ssize_t stride, Py_ssize_t count, double* out,
) noexcept nogil


cdef struct Chunk:
    Py_ssize_t first, last  # lines
    Py_ssize_t begin, end   # positions in a line: all of them, unless the design is dense
    int width               # the number of vectors; for a sparse design, that of interleaved lanes
    bint squares
    bint along              # one result per line, or else one per position in a line
    const double* source
    double* target
    Py_ssize_t source_step, target_step  # for a dense design, from one vector to the next
    const uint8_t* wanted   # by line, or NULL; see `Batch.narrow`


cdef class StoredDesign(Design):
    cdef readonly bint by_columns
    cdef public bint in_file  # so it is read in order, and with little memory before many threads
    cdef Py_ssize_t n_lines, line_length
    cdef object owner  # keeps the caller's arrays alive
    cdef const char* data
    cdef Py_ssize_t item_size
    cdef Reader read
    cdef bint is_double

    cdef int use_values(self, values) except -1
    cdef void set_shape(self, Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept nogil
    cdef Py_ssize_t chunk_end(self, Py_ssize_t first) noexcept nogil
    cdef int add_product(self, Chunk chunk) except -1 nogil
