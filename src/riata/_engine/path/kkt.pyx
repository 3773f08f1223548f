"""Checks a block's attempts against the features outside the working set."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t

from riata._design.callback cimport CallbackDesign, Selection
from riata._design.design cimport SCAN
from riata._kernels.memory cimport item_at, reserve
from riata._penalties.penalty cimport Penalty, feature_of, has_plain_units, l1_weight, unit_size
from riata._engine.problem.problem cimport Problem, attempt_at
from riata._engine.path.screen cimport Screen
from riata._engine.path.team cimport member


cdef class Verifier(Workspace):
    def __init__(self, Team team, tuple screens):
        held = team.working_set
        self.team, self.screens, self.suspects = team, screens, Candidates(held.penalty.n_units)
        self.copies = WorkingSet(held.penalty, held.moments, held.batch.runner)
        if isinstance(held.design, CallbackDesign):  # it scores suspects where they lie
            self.copies.design = self.copies.matrix = Selection(held.design)

    cdef bint find_suspects(self, Block block, double budget) except -1 nogil:
        """List the units that the bounds cannot clear, unless they have over `budget` entries."""
        self.suspects.clear()
        for i in range(self.team.size):
            screen = item_at(self.screens, i)
            (<Screen>screen).expect(block.alphas[block.last - 1])
            for index in range(block.first, block.last):
                attempt = attempt_at(<Problem>member(self.team, i), index)
                if not attempt.verified:
                    (<Screen>screen).bound(attempt.residual, attempt.alpha * (1 + attempt.slack))
            if not (<Screen>screen).find(self.team.working_set.holds, self.suspects, &budget):
                return False
        return True

    cdef int try_suspects(self, Block block, Candidates entrants) except -1 nogil:
        """Score the suspects, some at a time. Set each attempt's `outside`, and list the guilty."""
        cdef Py_ssize_t first = 0
        cdef double entries = 0
        units = self.suspects.units
        for last in range(1, self.suspects.count + 1):
            for i in range(unit_size(self.copies.penalty, units[last - 1])):
                j = feature_of(self.copies.penalty, units[last - 1], i)
                entries += self.copies.design.column_entries(j) + 8
            if entries >= self.copies.design.gather_entries or last == self.suspects.count:
                self.copies.admit(last - first, units + first)
                score_copies(self, block)
                judge_copies(self, block, last - first, units + first, entrants)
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
        self.suspects.clear()
        (<Screen>screen).expect(attempt.alpha)
        (<Screen>screen).bound(attempt.residual, attempt.alpha)
        (<Screen>screen).find(self.team.working_set.holds, self.suspects, &budget)
        for i in range(self.suspects.count):
            largest = max(largest, self.suspects.strengths[i])
        return largest


cdef int score_copies(Verifier verifier, Block block) except -1 nogil:
    """Fill `scores` with a matrix of features x outputs for each attempt that is not verified."""
    n, q = verifier.copies.design.n_rows, verifier.copies.penalty.outputs
    size = verifier.copies.size * q
    reserve(verifier, &verifier.scores, size * verifier.team.size * (block.last - block.first))
    scores = verifier.scores
    for i in range(verifier.team.size):
        for index in range(block.first, block.last):
            attempt = attempt_at(<Problem>member(verifier.team, i), index)
            if not attempt.verified:
                for k in range(q):
                    verifier.copies.batch.add(attempt.residual + k * n, 1, scores + k, q)
                scores += size
    return verifier.copies.matrix.apply(SCAN, verifier.copies.batch)


cdef int judge_copies(
    Verifier verifier, Block block, Py_ssize_t count, const int32_t* units, Candidates entrants,
) except -1 nogil:
    scores, outputs = verifier.scores, verifier.copies.penalty.outputs
    cdef bint is_plain = has_plain_units(verifier.copies.penalty)
    for i in range(verifier.team.size):
        problem = member(verifier.team, i)
        penalty = <void*>(<Problem>problem).penalty
        for index in range(block.first, block.last):
            attempt = attempt_at(<Problem>problem, index)
            limit = attempt.alpha * (1 + attempt.slack)
            for unit in units[:0 if attempt.verified else count]:
                own, size = scores, unit_size(verifier.copies.penalty, unit) * outputs
                scores += size
                if is_plain and fabs(own[0]) <= limit * l1_weight(<Penalty>penalty, unit):
                    continue
                entry = (<Penalty>penalty).entry_alpha(unit, own)
                if entry > limit:
                    attempt.outside = max(attempt.outside, entry)
                    entrants.add(unit, entry)
    return 0
