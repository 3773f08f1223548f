"""Arrays that grow without the GIL and are freed with their owner, and the bridge to NumPy's."""

cimport numpy as cnp
from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc

cnp.import_array()

cdef enum:
    CACHE_LINE = 64

cdef struct Header:  # lies just before each array
    size_t capacity
    Py_ssize_t number


cdef class Workspace:
    """The base of every class that owns arrays; see `reserve` and `extend`."""

    def __dealloc__(self):
        for number in range(self.n_allocations):
            PyMem_RawFree(self.allocations[number])
        PyMem_RawFree(self.allocations)

    cdef int hold(self, void** array, size_t size) except -1 nogil:
        cdef Header header = Header(0, self.n_allocations)
        cdef Py_ssize_t old_offset = 0
        if array[0]:
            header = (<Header*>array[0])[-1]
            if size <= header.capacity:
                return 0
            old_offset = <char*>array[0] - self.allocations[header.number]
        else:
            add_allocation(self)
        size = max(size, header.capacity + header.capacity // 2)
        block = <char*>PyMem_RawRealloc(self.allocations[header.number], size + 2 * CACHE_LINE)
        if not block:
            out_of_memory(size)
        self.allocations[header.number] = block
        cdef Py_ssize_t offset = 2 * CACHE_LINE - <size_t>block % CACHE_LINE
        if offset != old_offset:
            memmove(block + offset, block + old_offset, header.capacity)
        array[0] = block + offset
        (<Header*>array[0])[-1] = Header(size, header.number)
        return 0


cdef int add_allocation(Workspace owner) except -1 nogil:
    count = owner.n_allocations
    if count % 32 == 0:
        allocations = <char**>PyMem_RawRealloc(owner.allocations, (count + 32) * sizeof(char*))
        if not allocations:
            out_of_memory(32 * sizeof(char*))
        owner.allocations = allocations
    owner.allocations[count] = NULL
    owner.n_allocations += 1
    return 0


cdef int out_of_memory(size_t size) except -1 nogil:
    with gil:
        raise MemoryError(f"riata could not allocate {size / 2.0**20:,.0f} MiB")


cdef void* address(array) except? NULL:
    """The data of a contiguous array, which the caller keeps alive. None gives NULL."""
    if array is None:
        return NULL
    if not cnp.PyArray_ISONESEGMENT(<cnp.ndarray?>array):
        raise ValueError("the engine needs a contiguous array")
    return cnp.PyArray_DATA(array)


cdef object to_array(const void* data, Py_ssize_t count, int dtype):
    """A NumPy copy of `count` items."""
    cdef cnp.npy_intp length = count
    array = cnp.PyArray_EMPTY(1, &length, dtype, False)
    if count:
        memmove(cnp.PyArray_DATA(array), data, cnp.PyArray_NBYTES(array))
    return array
