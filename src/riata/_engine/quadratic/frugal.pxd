"""When the engine must be sparing with vectors that have an entry for each row.

If X has millions of short rows, a few dozen such vectors outweigh X itself. A pass over X then
costs little more than copying one, so those that only save passes are not kept.
"""

from riata._engine.quadratic.working_set cimport WorkingSet


cdef enum:
    MANY_ROWS = 1 << 21
    SHORT_ROW = 12  # entries


cdef inline bint is_frugal(WorkingSet held) noexcept nogil:
    if held.columns is None or not held.columns.sparse or held.design.n_rows < MANY_ROWS:
        return False
    return held.design.entries <= SHORT_ROW * held.design.n_rows and is_in_memory(held)


cdef inline bint is_in_memory(WorkingSet held) noexcept with gil:
    return held.design.in_memory
