cdef struct Memory:  # of one coordinate; all zero at the start
    double first, first_weight    # a velocity, or a mean of gradients and its weights' sum
    double second, second_weight  # a sum or mean of squared gradients, likewise


cdef struct Proposal:
    double move  # where the loss alone would take the coordinate
    double step  # what the move multiplies the gradient by, and so the proximal step's length


cdef class Rule:
    cdef Proposal propose(self, Memory* memory, double gradient, double rate) noexcept nogil
    cdef void learn(self, Memory* memory, double move, double rate) noexcept nogil
