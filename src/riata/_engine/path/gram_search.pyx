"""The working-set loop for one alpha, where the whole Gram matrix is at hand.

The method sees only the rows and columns of the features that it needs. Checking the others costs
a column of the matrix for each non-zero coefficient, so features can enter a few at a time.
"""

from libc.math cimport fabs, sqrt

from riata._kernels.memory cimport address, copy, reserve
from riata._penalties.penalty cimport l1_weight
from riata._engine.problem.problem cimport attempt_at
from riata._kernels.simd cimport axpy

cdef enum:
    LEAST_INTAKE = 8
    SCOUT_ITERATIONS = 2  # more would refine what the next intake is about to upset


cdef class GramSearch(Workspace):
    """`problem` has one output, no groups, and an empty `GramHessian`, which this fills."""

    def __init__(self, NormalEquations problem, matrix, means):
        self.problem, self.team, self.part = problem, Team([problem]), problem.sub.given
        self.n_features = p = len(means)
        self.owner, self.entrants = (matrix, means), Candidates(p)
        self.matrix, self.means = <double*>address(matrix), <double*>address(means)
        reserve(self, &self.scores, 4 * p)
        self.weights = self.scores + p
        self.held_scores, self.held_means = self.scores + 2 * p, self.scores + 3 * p
        problem.given_scores, problem.means = self.held_scores, self.held_means
        reserve(self, &self.suspects, p)
        reserve(self, &self.may_enter, p)
        for j in range(p):
            self.weights[j] = l1_weight(problem.penalty, j)
            self.may_enter[j] = self.matrix[j * (p + 1)] > 0

    cdef Attempt* solve(
        self, const double* scores, double square, double mean, double alpha, const double* start,
    ) except NULL nogil:
        """From X' S y and y' S y, both centred, and the mean of y. `start` may be NULL.

        The answer lies in the slots of the problem's working set.
        """
        self.problem.given_square, self.problem.given_means = square, &mean
        begin(self, scores, start)
        attempt = attempt_at(self.problem, 0)
        find_entrants(self, scores, attempt_at(self.problem, -1), NULL, alpha)
        while not attempt.verified:
            if admit_strongest(self, scores):
                scout(self, attempt, alpha)
                find_entrants(self, scores, attempt, NULL, alpha)
                continue
            self.team.solve(0, alpha)
            limit = alpha * (1 + attempt.slack)
            attempt.outside = find_entrants(self, scores, attempt, self.problem.correction, limit)
            attempt.verified = attempt.outside == 0
            if attempt.exhausted and not attempt.verified:
                self.team.concede(self.problem, 0)
        return attempt


cdef int begin(GramSearch search, const double* scores, const double* start) except -1 nogil:
    """Hold only the features that are forced, or not zero at the start."""
    cdef bint may_force = search.problem.penalty.factor or search.problem.penalty.lower
    for j in search.problem.working_set.features[:search.problem.working_set.size]:
        search.may_enter[j] = search.matrix[j * (search.n_features + 1)] > 0
    search.problem.working_set.size = search.part.size = 0
    search.problem.initial = start
    search.problem.restart()
    attempt = attempt_at(search.problem, 0)
    attempt.verified, attempt.summary.n_iter = False, 0
    search.entrants.clear()
    may_force |= search.problem.penalty.l1_ratio == 0
    for j in range(search.n_features if start or may_force else 0):
        if (start and start[j] != 0) or (may_force and search.problem.penalty.is_forced(j)):
            search.entrants.add(j, 1)
    admit(search, scores)
    return search.problem.set_initial()


cdef int scout(GramSearch search, Attempt* attempt, double alpha) except -1 nogil:
    """A rough fit, which shows which other features are needed."""
    max_iter = search.problem.max_iter
    search.problem.max_iter = min(max_iter, <Py_ssize_t>attempt.summary.n_iter + SCOUT_ITERATIONS)
    try:
        return search.team.scout(0, alpha)
    finally:
        search.problem.max_iter = max_iter


cdef double find_entrants(
    GramSearch search, const double* scores, Attempt* attempt, const double* correction,
    double limit,
) except -1 nogil:
    """List the features outside whose entry alphas pass `limit`, and return the largest, or 0."""
    cdef double largest = 0
    cdef Py_ssize_t count = 0
    p, features = search.n_features, search.problem.working_set.features
    if search.part.size == p:
        return 0
    copy(p, scores, search.scores)
    for slot in range(attempt.size):
        w = attempt.point[1 + slot] + (correction[slot] if correction else 0)
        if w != 0:
            axpy(p, -w, search.matrix + features[slot] * p, search.scores)
    suspects, pulls = search.suspects, search.scores
    for j in range(p):  # with no branch, since none could be predicted
        suspects[count] = j
        count += (fabs(pulls[j]) > limit * search.weights[j]) & search.may_enter[j]
    for j in suspects[:count]:
        entry = fabs(pulls[j]) / search.weights[j]
        if search.problem.penalty.lower:
            entry = search.problem.penalty.entry_alpha(j, pulls + j)
        if entry > limit:
            search.entrants.add(j, entry)
            largest = max(largest, entry)
    return largest


cdef bint admit_strongest(GramSearch search, const double* scores) except -1 nogil:
    """Says whether some were turned away."""
    count, most = search.entrants.count, max(LEAST_INTAKE, search.part.size // 3)
    if count > most + most // 2:
        search.entrants.keep_strongest(most)
    cdef bint crowded = search.entrants.count < count
    admit(search, scores)
    return crowded


cdef int admit(GramSearch search, const double* scores) except -1 nogil:
    size = search.problem.working_set.size
    for j in search.entrants.units[:search.entrants.count]:
        search.problem.working_set.features[size], search.may_enter[j] = j, False
        search.held_scores[size], search.held_means[size] = scores[j], search.means[j]
        size += 1
    search.problem.working_set.size = size
    search.entrants.clear()
    copy_entries(search, search.part, size)
    return search.team.grow()


cdef int copy_entries(GramSearch search, GramHessian part, Py_ssize_t size) except -1 nogil:
    """Extend the small matrix to the working set."""
    p, features, first = search.n_features, search.problem.working_set.features, part.size
    if size > part.ld:
        first, part.ld = 0, min(2 * size, p) // 16 * 16 + 24
        reserve(part, &part.matrix, part.ld * part.ld)
    part.resize(size, size)
    matrix, ld = part.matrix, part.ld
    for slot in range(first, size):
        column = search.matrix + features[slot] * p
        for other in range(slot + 1):
            matrix[slot * ld + other] = matrix[other * ld + slot] = column[features[other]]
        part.diagonal[slot] = column[features[slot]]
        part.norms[slot] = sqrt(part.diagonal[slot])
    return 0
