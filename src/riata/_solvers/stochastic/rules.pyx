"""The update rules of stochastic gradient descent, one coordinate at a time.

A rule proposes a move, the penalty's proximal step corrects it, and the rule learns the move that
was made. A velocity thus includes the penalty, and an optimum is a fixed point of every rule.
"""

from libc.math cimport sqrt

MEMORY_SIZE = sizeof(Memory) // sizeof(double)

cdef double INERTIA = 0.9, DECAY = 0.9, ADAM_DECAY = 0.999
cdef double FLOOR = 1e-8, ADADELTA_FLOOR = 1e-6


cdef class Rule:
    """Plain descent: move = -rate g."""

    cdef Proposal propose(self, Memory* memory, double gradient, double rate) noexcept nogil:
        return Proposal(-rate * gradient, rate)

    cdef void learn(self, Memory* memory, double move, double rate) noexcept nogil:
        pass


cdef inline double blend(double mean, double value, double decay) noexcept nogil:
    return decay * mean + (1 - decay) * value


cdef class Momentum(Rule):
    """v = 0.9 v - rate g, and move = v (Polyak, 1964)."""

    cdef Proposal propose(self, Memory* memory, double gradient, double rate) noexcept nogil:
        return Proposal(INERTIA * memory.first - rate * gradient, rate)

    cdef void learn(self, Memory* memory, double move, double rate) noexcept nogil:
        memory.first = move


cdef class Nesterov(Rule):
    """v = 0.9 v - rate g, and move = 0.9 v - rate g: the point is the look-ahead."""

    cdef Proposal propose(self, Memory* memory, double gradient, double rate) noexcept nogil:
        step = (1 + INERTIA) * rate
        return Proposal(INERTIA * INERTIA * memory.first - step * gradient, step)

    cdef void learn(self, Memory* memory, double move, double rate) noexcept nogil:
        memory.first = (INERTIA * memory.first + move) / (1 + INERTIA)  # g eliminated


cdef class Adagrad(Rule):
    """move = -rate g / sqrt(sum g^2) (Duchi, Hazan and Singer, 2011)."""

    cdef Proposal propose(self, Memory* memory, double gradient, double rate) noexcept nogil:
        memory.second += gradient * gradient
        step = rate / (sqrt(memory.second) + FLOOR)
        return Proposal(-step * gradient, step)


cdef class RMSprop(Rule):
    """move = -rate g / sqrt(mean g^2)."""

    cdef Proposal propose(self, Memory* memory, double gradient, double rate) noexcept nogil:
        memory.second = blend(memory.second, gradient * gradient, DECAY)
        step = rate / (sqrt(memory.second) + FLOOR)
        return Proposal(-step * gradient, step)


cdef class Adadelta(Rule):
    """move = -rate g sqrt(mean (move / rate)^2 / mean g^2) (Zeiler, 2012)."""

    cdef Proposal propose(self, Memory* memory, double gradient, double rate) noexcept nogil:
        memory.second = blend(memory.second, gradient * gradient, DECAY)
        step = rate * sqrt((memory.first + ADADELTA_FLOOR) / (memory.second + ADADELTA_FLOOR))
        return Proposal(-step * gradient, step)

    cdef void learn(self, Memory* memory, double move, double rate) noexcept nogil:
        memory.first = blend(memory.first, (move / rate) ** 2, DECAY)


cdef class Adam(Rule):
    """move = -rate mean g / sqrt(mean g^2), with each mean unbiased (Kingma and Ba, 2015)."""

    cdef Proposal propose(self, Memory* memory, double gradient, double rate) noexcept nogil:
        memory.first = blend(memory.first, gradient, INERTIA)
        memory.first_weight = blend(memory.first_weight, 1, INERTIA)
        memory.second = blend(memory.second, gradient * gradient, ADAM_DECAY)
        memory.second_weight = blend(memory.second_weight, 1, ADAM_DECAY)
        step = rate / (sqrt(memory.second / memory.second_weight) + FLOOR)
        return Proposal(-step * memory.first / memory.first_weight, step)
