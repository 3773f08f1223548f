from libc.stdint cimport int32_t

from riata._penalties.restricted cimport Terms


cdef struct Block:
    Py_ssize_t size
    const int32_t* coordinates  # by slot, then output


cdef class GroupTerms(Terms):
    cdef Py_ssize_t n_blocks
    cdef int32_t* block_start
    cdef int32_t* coordinates
    cdef int32_t* block_of  # by unit, counting from 1
    cdef double* scratch

    cdef double norm(self, Block block, const double* coef) noexcept nogil
    cdef double block_change(
        self, Block block, const double* before, const double* after,
    ) noexcept nogil
    cdef void minimise(
        self, Block block, const double* curvatures, const double* slopes, double* out,
    ) noexcept nogil


cdef inline Block block_at(GroupTerms terms, Py_ssize_t b) noexcept nogil:
    first = terms.block_start[b]
    return Block(terms.block_start[b + 1] - first, terms.coordinates + first)


cdef inline bint is_penalised(GroupTerms terms, Block block) noexcept nogil:
    return terms.l1[block.coordinates[0]] > 0


cdef inline bint is_active(GroupTerms terms, Block block, const double* coef) noexcept nogil:
    """Whether the penalty is smooth at the block's coefficients."""
    return not is_penalised(terms, block) or terms.norm(block, coef) > 0
