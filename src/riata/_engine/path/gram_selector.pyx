"""Selects the working set where the whole Gram matrix is at hand.

The method sees only the rows and columns of the features that it needs. Checking the others costs
a column of the matrix for each non-zero coefficient, so features can enter a few at a time.
"""

from libc.math cimport INFINITY, fabs, sqrt

from riata._engine.path.selector cimport list_initial
from riata._engine.path.team cimport Block, Team
from riata._engine.problem.history cimport Attempt
from riata._engine.problem.problem cimport attempt_at
from riata._kernels.blas cimport potrf, trtri
from riata._kernels.memory cimport address, clear, copy, reserve
from riata._kernels.simd cimport axpy, dot
from riata._penalties.penalty cimport Penalty, clip, l1_weight, lower_of, upper_of

cdef enum:
    LEAST_INTAKE = 8
    SCOUTING_ITERATIONS = 2  # more would refine what the next intake is about to upset
    LARGEST_FACTOR = 512  # features, past which `convexity` could cost more than it saves

cdef double LARGEST_TRACE = 1e9  # past which rounding in the matrix could hide a flat direction


cdef class GramSelector(Selector):
    """For one problem with one output, no groups, and an empty `GramHessian`, which this fills."""

    def __init__(self, Team team, matrix):
        Selector.__init__(self, team)
        self.problem, self.owner, self.matrix = team.problems[0], matrix, <double*>address(matrix)
        self.part, self.scouting_iterations = self.problem.model.given, SCOUTING_ITERATIONS
        p = self.problem.penalty.n_features
        self.violators = Candidates(p)
        reserve(self, &self.scores, p)
        reserve(self, &self.weights, p)
        reserve(self, &self.shortlist, p)

    cdef double convexity(self) except -1 nogil:
        """A lower bound on the least eigenvalue of the correlations C: 1 / trace(C^-1), or 0."""
        cdef double trace = 0
        p = self.problem.penalty.n_features
        if p > LARGEST_FACTOR:
            return 0
        reserve(self, &self.inverse_factor, p * p)
        lower = self.inverse_factor
        copy(p * p, self.matrix, lower)
        for j in range(p):
            lower[j * (p + 1)] = lower[j * (p + 1)] or 1  # a constant column never moves
        if not potrf(p, lower, p):
            return 0
        trtri(p, lower, p)
        for j in range(p):
            column = lower + j * (p + 1)
            trace += dot(p - j, column, column) * self.matrix[j * (p + 1)]
        return 0.5 / trace if 0 < trace < LARGEST_TRACE else 0  # the half allows for rounding

    cdef void guess(self, double* coef) noexcept nogil:
        """The least-squares answer, clipped to the bounds. It needs a positive `convexity`."""
        p, penalty = self.problem.penalty.n_features, <void*>self.problem.penalty
        half = self.scores
        clear(p, half)
        for j in range(p):
            column = self.inverse_factor + j * (p + 1)
            axpy(p - j, self.problem.given_scores[j], column, half + j)
        for j in range(p):
            w = dot(p - j, self.inverse_factor + j * (p + 1), half + j)
            coef[j] = clip(w, lower_of(<Penalty>penalty, j), upper_of(<Penalty>penalty, j))

    cdef int admit_initial(self) except -1 nogil:
        cdef bint varies
        p = self.problem.penalty.n_features
        for j in range(p):  # since each fit may bring its own penalty factors, or its own matrix
            varies = self.matrix[j * (p + 1)] > 0
            self.weights[j] = l1_weight(self.problem.penalty, j) if varies else INFINITY
        self.part.size, self.index = 0, -1
        self.violators.clear()
        list_initial(self.problem, self.violators)
        return admit(self)

    cdef int plan(self, Block* block) except -1 nogil:
        """Admit the strongest violators, and scout if that leaves some out."""
        block.last, self.scouting_alpha = block.first + 1, block.alphas[block.first]
        if self.index != block.first:
            self.index, start = block.first, attempt_at(self.problem, block.first - 1)
            list_violators(self, start, NULL, self.scouting_alpha)
        count, most = self.violators.count, max(LEAST_INTAKE, self.part.size // 3)
        if count > most + most // 2:
            self.violators.keep_strongest(most)
        self.is_scouting = self.violators.count < count
        admit(self)
        return self.team.grow()

    cdef int find_violators(self, Block block) except -1 nogil:
        attempt = attempt_at(self.problem, block.first)
        correction = NULL if self.is_scouting else self.problem.correction
        limit = attempt.alpha if self.is_scouting else attempt.alpha * (1 + attempt.slack)
        attempt.outside = list_violators(self, attempt, correction, limit)
        return 0


cdef double list_violators(
    GramSelector selector, Attempt* attempt, const double* correction, double limit,
) except -1 nogil:
    """List the features outside whose entry alphas pass `limit`, and return the largest, or 0."""
    cdef double largest = 0
    cdef Py_ssize_t count = 0
    p, features = selector.problem.penalty.n_features, selector.working_set.features
    scores, weights, holds = selector.scores, selector.weights, selector.working_set.holds
    copy(p, selector.problem.given_scores, scores)
    for slot in range(attempt.size):
        w = attempt.point[1 + slot] + (correction[slot] if correction else 0)
        if w != 0:
            axpy(p, -w, selector.matrix + features[slot] * p, scores)
    shortlist = selector.shortlist
    for j in range(p):  # with no branch, since none could be predicted
        shortlist[count] = j
        count += (fabs(scores[j]) > limit * weights[j]) & (holds[j] == 0)
    for j in shortlist[:count]:
        entry = fabs(scores[j]) / weights[j]
        if selector.problem.penalty.lower_bounds:
            entry = selector.problem.penalty.entry_alpha(j, scores + j)
        if entry > limit:
            selector.violators.add(j, entry)
            largest = max(largest, entry)
    return largest


cdef int admit(GramSelector selector) except -1 nogil:
    selector.working_set.admit(selector.violators.count, selector.violators.units)
    selector.violators.clear()
    return copy_entries(selector, selector.part, selector.working_set.size)


cdef int copy_entries(GramSelector selector, GramHessian part, Py_ssize_t size) except -1 nogil:
    """Extend the small matrix to the working set."""
    p, features = selector.problem.penalty.n_features, selector.working_set.features
    first = part.size
    if size > part.ld:
        first, part.ld = 0, min(2 * size, p) // 16 * 16 + 24
        reserve(part, &part.matrix, part.ld * part.ld)
    part.resize(size, size)
    matrix, ld = part.matrix, part.ld
    for slot in range(first, size):
        column = selector.matrix + features[slot] * p
        for other in range(slot + 1):
            matrix[slot * ld + other] = matrix[other * ld + slot] = column[features[other]]
        part.diagonal[slot] = column[features[slot]]
        part.norms[slot] = sqrt(part.diagonal[slot])
    return 0
