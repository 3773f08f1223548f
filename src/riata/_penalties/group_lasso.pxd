from riata._penalties.blocks cimport Block, BlockPenalty


cdef class GroupLasso(BlockPenalty):
    pass


cdef double norm_of(GroupLasso penalty, Block block, const double* coef) noexcept nogil
