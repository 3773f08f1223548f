from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memmove, memset


cdef struct Vector:
    double* data
    Py_ssize_t step


ctypedef fused item:
    double
    float
    int32_t
    int64_t
    uint8_t
    uint16_t
    Vector


cdef struct Header:  # lies just before each array
    size_t capacity
    Py_ssize_t number


cdef class Workspace:
    cdef char** allocations
    cdef Py_ssize_t n_allocations

    cdef int enlarge(self, char** array, size_t size) except -1 nogil


cdef inline int hold(Workspace owner, void** array, size_t size) except -1 nogil:
    if array[0] and size <= (<Header*>array[0])[-1].capacity:
        return 0
    return owner.enlarge(<char**>array, size)


cdef inline int reserve(Workspace owner, item** array, Py_ssize_t count) except -1 nogil:
    """Make room for `count` items, keeping those that are there. The rest are not initialised."""
    return hold(owner, <void**>array, count * sizeof(item))


cdef inline int extend(
    Workspace owner, item** array, Py_ssize_t kept, Py_ssize_t count,
) except -1 nogil:
    """Make room for `count` items, all zero after the first `kept`."""
    hold(owner, <void**>array, count * sizeof(item))
    memset(array[0] + kept, 0, (count - kept) * sizeof(item))
    return 0


cdef inline void copy(Py_ssize_t count, const double* source, double* target) noexcept nogil:
    memmove(target, source, count * sizeof(double))


cdef inline Py_ssize_t compress(
    Py_ssize_t count, Py_ssize_t width, const uint8_t* kept, const double* source, double* target,
) noexcept nogil:
    """Copy the `kept` ones of `count` rows of `width` numbers, perhaps in place. Counts numbers."""
    cdef Py_ssize_t size = 0, i, k
    for i in range(count):
        for k in range(width if kept[i] else 0):
            target[size], size = source[i * width + k], size + 1
    return size


cdef inline void clear(Py_ssize_t count, double* target) noexcept nogil:
    memset(target, 0, count * sizeof(double))


cdef inline Py_ssize_t pieces(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    """How many pieces of at most `size` make up `count`."""
    return (count + size - 1) // size


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)


cdef extern from "Python.h" nogil:
    void* item_at "PyTuple_GET_ITEM"(tuple items, Py_ssize_t position)


cdef void* address(array) except? NULL
cdef object to_array(const void* data, Py_ssize_t count, int dtype)
cdef int out_of_memory(size_t size) except -1 nogil
