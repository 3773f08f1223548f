"""Checks a block's attempts for KKT violators outside the working set."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t

from riata._design.design cimport SCAN
from riata._kernels.memory cimport item_at, reserve
from riata._penalties.penalty cimport Penalty, feature_of, has_plain_units, l1_weight, unit_size
from riata._engine.problem.problem cimport Problem, attempt_at
from riata._engine.path.screen cimport Screen
from riata._engine.path.team cimport member


cdef class KktCheck(Workspace):
    def __init__(self, Team team, tuple screens):
        held = team.working_set
        self.team, self.screens, self.undecided = team, screens, Candidates(held.penalty.n_units)
        self.copies = WorkingSet(held.penalty, held.moments, held.batch.runner)
        selection = held.design.selection()
        if selection is not None:  # it scores the columns where they lie
            self.copies.design = self.copies.matrix = selection

    cdef bint list_undecided(self, Block block, double budget) except -1 nogil:
        """List the units that the bounds cannot rule out, unless their entries pass `budget`."""
        self.undecided.clear()
        for i in range(self.team.size):
            screen = item_at(self.screens, i)
            (<Screen>screen).expect(block.alphas[block.last - 1])
            for index in range(block.first, block.last):
                attempt = attempt_at(<Problem>member(self.team, i), index)
                if not attempt.verified:
                    (<Screen>screen).bound(attempt.residual, attempt.alpha * (1 + attempt.slack))
            if not (<Screen>screen).find(self.team.working_set.holds, self.undecided, &budget):
                return False
        return True

    cdef int list_violators(self, Block block, Candidates violators) except -1 nogil:
        """Score the undecided units exactly, some at a time, and set each attempt's `outside`."""
        cdef Py_ssize_t first = 0
        cdef double entries = 0
        units = self.undecided.units
        for last in range(1, self.undecided.count + 1):
            for i in range(unit_size(self.copies.penalty, units[last - 1])):
                j = feature_of(self.copies.penalty, units[last - 1], i)
                entries += self.copies.design.column_entries(j) + 8
            if entries >= self.copies.design.gather_entries or last == self.undecided.count:
                self.copies.admit(last - first, units + first)
                score_copies(self, block)
                judge_copies(self, block, last - first, units + first, violators)
                self.copies.release(last - first, units + first)
                first, entries = last, 0
        return 0

    cdef double largest_outside(self, Attempt* attempt) except -1 nogil:
        """A bound on the entry alphas outside, or 0 if it is under the attempt's own alpha.

        It costs a scan, and is for the team's first problem.
        """
        cdef double largest = 0, budget = INFINITY
        screen = item_at(self.screens, 0)
        self.team.find_residuals(attempt.index, attempt.index + 1)
        (<Screen>screen).queue_scan(
            attempt.residual, attempt.alpha, self.team.working_set.holds, self.copies.batch
        )
        self.team.working_set.design.apply(SCAN, self.copies.batch)
        self.undecided.clear()
        (<Screen>screen).expect(attempt.alpha)
        (<Screen>screen).bound(attempt.residual, attempt.alpha)
        (<Screen>screen).find(self.team.working_set.holds, self.undecided, &budget)
        for i in range(self.undecided.count):
            largest = max(largest, self.undecided.strengths[i])
        return largest


cdef int score_copies(KktCheck check, Block block) except -1 nogil:
    """Fill `scores` with a matrix of features x outputs for each attempt that is not verified."""
    n, q = check.copies.design.n_rows, check.copies.penalty.outputs
    size = check.copies.size * q
    reserve(check, &check.scores, size * check.team.size * (block.last - block.first))
    scores = check.scores
    for i in range(check.team.size):
        for index in range(block.first, block.last):
            attempt = attempt_at(<Problem>member(check.team, i), index)
            if not attempt.verified:
                for k in range(q):
                    check.copies.batch.add(attempt.residual + k * n, 1, scores + k, q)
                scores += size
    return check.copies.matrix.apply(SCAN, check.copies.batch)


cdef int judge_copies(
    KktCheck check, Block block, Py_ssize_t count, const int32_t* units, Candidates violators,
) except -1 nogil:
    scores, outputs = check.scores, check.copies.penalty.outputs
    cdef bint is_plain = has_plain_units(check.copies.penalty)
    for i in range(check.team.size):
        problem = member(check.team, i)
        penalty = <void*>(<Problem>problem).penalty
        for index in range(block.first, block.last):
            attempt = attempt_at(<Problem>problem, index)
            limit = attempt.alpha * (1 + attempt.slack)
            if attempt.verified:
                continue
            for unit in units[:count]:
                own, size = scores, unit_size(check.copies.penalty, unit) * outputs
                scores += size
                if is_plain and fabs(own[0]) <= limit * l1_weight(<Penalty>penalty, unit):
                    continue
                entry = (<Penalty>penalty).entry_alpha(unit, own)
                if entry > limit:
                    attempt.outside = max(attempt.outside, entry)
                    violators.add(unit, entry)
    return 0
