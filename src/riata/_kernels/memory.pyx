"""Arrays that grow without the GIL and are freed with their owner, and the bridge to NumPy's."""

cimport numpy as cnp
from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc

cnp.import_array()

cdef extern from * nogil:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    static void prefer_huge_pages(char *block, size_t size) {
        size_t into_page = (size_t)block % 4096;
        madvise(block - into_page, size + into_page, MADV_HUGEPAGE);
    }
    #else
    #define prefer_huge_pages(block, size)
    #endif
    """
    void prefer_huge_pages(char* block, size_t size)
    char* exchange "__atomic_exchange_n"(char** place, char* value, int order)
    enum: ORDER "__ATOMIC_ACQ_REL"

cdef enum:
    CACHE_LINE = 64
    SMALLEST = 512  # bytes, so that the arrays of a small problem need never move
    HUGE_PAGE = 1 << 21  # faulting in small pages costs more than most uses of them
    REMAPPED = 1 << 25
    LEAST_KEPT = 1 << 15  # bytes; see `spare_blocks`
    N_SIZES = 7
    MOST_KEPT = 16

# Freed blocks of each power of two from LEAST_KEPT up, for the next array or the next fit. The C
# library would hand them back to the system, and faulting them in again is a fifth of a short fit.
cdef char* spare_blocks[N_SIZES][MOST_KEPT]


cdef class Workspace:
    """The base of every class that owns arrays; see `reserve` and `extend`."""

    def __dealloc__(self):
        for number in range(self.n_allocations):
            release(self.allocations[number])
        PyMem_RawFree(self.allocations)

    cdef int enlarge(self, char** array, size_t size) except -1 nogil:
        cdef Header old = (<Header*>array[0])[-1] if array[0] else Header(0, self.n_allocations)
        if not array[0]:
            add_allocation(self)
        # `realloc` moves a very large block without a copy, but would copy others into small pages.
        cdef bint remaps = old.capacity >= REMAPPED
        size = max(size, old.capacity + old.capacity // (2 if remaps else 1), <size_t>SMALLEST)
        cdef size_t unit = HUGE_PAGE if size > HUGE_PAGE else CACHE_LINE
        size = (size + unit - 1) // unit * unit
        rank = rank_of(size)
        size = size if rank < 0 else LEAST_KEPT << rank
        cdef char* old_block = self.allocations[old.number]
        cdef size_t old_offset = array[0] - old_block, total = size + unit + CACHE_LINE
        block = spare_block(rank)
        if not block:
            block = <char*>PyMem_RawRealloc(old_block if remaps else NULL, total)
        if not block:
            out_of_memory(size)
        (<int*>block)[0] = rank
        if unit == HUGE_PAGE:
            prefer_huge_pages(block, total)
        start = block + CACHE_LINE + (-<size_t>(block + CACHE_LINE)) % unit
        if old.capacity:
            memmove(start, (block if remaps else old_block) + old_offset, old.capacity)
        if not remaps:
            release(old_block)
        (<Header*>start)[-1] = Header(size, old.number)
        self.allocations[old.number], array[0] = block, start
        return 0


cdef int rank_of(size_t size) noexcept nogil:
    """The row of `spare_blocks` that serves this size, or -1."""
    for rank in range(N_SIZES):
        if LEAST_KEPT // 2 < size <= <size_t>LEAST_KEPT << rank:
            return rank
    return -1


cdef char* spare_block(int rank) noexcept nogil:
    cdef char* block = NULL
    cdef int place = 0
    while rank >= 0 and not block and place < MOST_KEPT:
        block, place = exchange(&spare_blocks[rank][place], NULL, ORDER), place + 1
    return block


cdef void release(char* block) noexcept nogil:
    """Keep the block if there is room, under 20 MiB in all. With no lock, `fork` is safe."""
    cdef int place = 0, rank = (<int*>block)[0] if block else -1
    while rank >= 0 and block and place < min(MOST_KEPT, 2 << (N_SIZES - 1 - rank)):
        block, place = exchange(&spare_blocks[rank][place], block, ORDER), place + 1
    PyMem_RawFree(block)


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
