from libc.stdint cimport int32_t

from riata._penalties.penalty cimport Penalty


cdef struct Block:
    Py_ssize_t size
    const int32_t* coordinates  # by slot, then output


cdef class BlockPenalty(Penalty):
    cdef Py_ssize_t n_blocks
    cdef int32_t* block_start
    cdef int32_t* coordinates
    cdef int32_t* block_of  # by unit, counting from 1
    cdef double* scratch    # three vectors as long as the largest block

    # A subclass must define these, from which `change` and `prox` follow.
    cdef double block_change(
        self, Block block, const double* before, const double* after,
    ) noexcept nogil
    cdef void minimise(
        self, Block block, const double* curvatures, const double* slopes, double* out,
    ) noexcept nogil
    cdef bint expand(
        self, Block block, const double* coef, double* gradient, double* diagonal, double* radial,
    ) noexcept nogil


cdef inline Block block_at(BlockPenalty penalty, Py_ssize_t b) noexcept nogil:
    first = penalty.block_start[b]
    return Block(penalty.block_start[b + 1] - first, penalty.coordinates + first)
