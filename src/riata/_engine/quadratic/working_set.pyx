"""The features that a solver works on, usually with copies of their columns."""

from riata._design.gram_sums cimport SparseGramSums
from riata._kernels.memory cimport extend, reserve
from riata._design.moments cimport empty_view, shift
from riata._penalties.penalty cimport feature_of, unit_size
from riata._kernels.runner cimport Runner

cdef enum:
    MANY_ROWS = 1 << 21
    SHORT_ROW = 12  # entries


class Crowded(Exception):
    """The working set would pass its limit."""


cdef class WorkingSet(Workspace):
    """Features lie in *slots*, in order of admission. `penalty` only says what the units are.

    Without `moments` there is no X. One that `holds_all` has each feature in the slot of its own
    number, and reads X in place.
    """

    def __init__(
        self, Penalty penalty, Moments moments, Runner runner, limit=None, bint holds_all=False,
    ):
        self.penalty, self.moments, self.batch = penalty, moments, Batch(runner)
        self.limit, self.holds_all = penalty.n_features if limit is None else limit, holds_all
        if moments is not None:
            self.design = moments.design
            self.matrix = self.design.estimating() if holds_all else empty_view(self.design)
        if moments is not None and not holds_all:
            self.columns = Columns(self.design.n_rows, self.design.sparse)
            sums = SparseGramSums if self.design.sparse else GramSums
            self.gram_sums = sums(self.columns, runner)
            self.is_frugal = has_short_rows(self.design)
        self.reset()

    cdef int reset(self) except -1 nogil:
        if self.holds_all:
            self.size, self.n_units = self.penalty.n_features, self.penalty.n_units
            reserve(self, &self.features, self.size)
            for j in range(self.size):
                self.features[j] = j
        else:
            extend(self, &self.holds, 0, self.penalty.n_units)
            self.release(0, NULL)
        return 0

    cdef int keep(self, const uint8_t* kept) except -1 nogil:
        """Drop the slots that are not `kept`, which must be whole units."""
        size, self.size, self.n_units = self.size, 0, 0
        for slot in range(size):
            self.holds[unit_in(self, slot)] = False
        for slot in range(size):
            if kept[slot]:
                self.n_units += not self.holds[unit_in(self, slot)]
                self.holds[unit_in(self, slot)] = True
                self.features[self.size] = self.features[slot]
                self.shifts[self.size] = self.shifts[slot]
                self.size += 1
        self.columns.keep(kept)
        self.gram_sums.forget()
        self.matrix.view(self.columns, 0)
        return 0

    cdef void release(self, Py_ssize_t count, const int32_t* units) noexcept nogil:
        """Become empty, given all the units that are held: quicker than `reset` if they are few."""
        for i in range(count):
            self.holds[units[i]] = False
        self.size = self.n_units = 0
        if self.columns is not None:
            self.columns.count = 0
            self.gram_sums.forget()
            self.matrix.view(self.columns, 0)

    cdef int admit(self, Py_ssize_t count, const int32_t* units) except -1 nogil:
        """Take in those of `units` that are not yet held."""
        first = self.size
        for i in range(count):
            unit = units[i]
            if self.holds[unit]:
                continue
            self.holds[unit], self.n_units = True, self.n_units + 1
            size = unit_size(self.penalty, unit)
            reserve(self, &self.features, self.size + size)
            for member in range(size):
                self.features[self.size] = feature_of(self.penalty, unit, member)
                self.size += 1
        if self.size > self.limit:
            refuse()
        if self.size > first and self.columns is not None:
            reserve(self, &self.shifts, self.size)
            for slot in range(first, self.size):
                self.shifts[slot] = shift(self.moments, self.features[slot])
            self.design.gather(
                self.size - first, self.features + first, self.shifts + first, self.columns,
                self.batch.runner,
            )
            self.matrix.view(self.columns, 0)
        return 0


cdef bint has_short_rows(Design design):
    """If X has millions of short rows, a few dozen vectors with an entry for each outweigh X.

    A pass over X then costs little more than copying one, so those that only save passes go.
    """
    is_large = design.sparse and design.n_rows >= MANY_ROWS
    return is_large and design.entries <= SHORT_ROW * design.n_rows and design.in_memory


cdef int refuse() except -1 with gil:
    raise Crowded
