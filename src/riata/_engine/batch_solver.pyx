"""One compiled least-squares problem, aimed at one target after another without the GIL."""

from libc.math cimport INFINITY

from riata._design.centring cimport centre
from riata._design.products cimport CrossProducts, Request
from riata._engine.path.search cimport Search
from riata._engine.problem.least_squares cimport NormalEquations
from riata._engine.problem.problem cimport attempt_at
from riata._engine.record cimport ROUNDING, STALLED
from riata._kernels.memory cimport address, clear, copy, reserve

cdef enum:
    BLOCK = 64  # targets that share a pass over X
    BLOCK_ENTRIES = 1 << 22
    FEW_FEATURES = 64  # with more, a dense guess could cost a sparse answer more than it saves


cdef class BatchSolver(Workspace):
    """For one output and no groups. Only one thread may use it at a time."""

    def __init__(self, Search search, Py_ssize_t target_size):
        self.problem, self.target_size = search.team.problems[0], target_size
        self.driver = Driver([search], self.problem.working_set.batch.runner)
        self.n_features = self.problem.penalty.n_features
        if isinstance(search.selector, GramSelector):
            self.selector, self.convexity = search.selector, -1

    def with_fallback(self, BatchSolver fallback):
        self.fallback = fallback
        return self

    def solve(self, double alpha, targets, squares, starts, factors, coefs, intercepts, summaries):
        """The arrays are those of `Fits`."""
        fits = Fits(
            len(targets), alpha, <double*>address(targets), <double*>address(squares),
            <double*>address(starts), <double*>address(factors), <double*>address(coefs),
            <double*>address(intercepts), <Summary*>address(summaries),
        )
        with nogil:
            self.run(fits)

    cdef int run(self, Fits fits) except -1 nogil:
        if fits.alpha == 0 and self.selector is not None and self.convexity < 0:
            self.convexity = self.selector.convexity()
        self.problem.convexity = self.convexity if fits.alpha == 0 else 0
        own_factor = self.problem.penalty.factor
        self.fit_all(fits)
        self.problem.penalty.factor = own_factor
        if self.fallback is not None:
            for summary in fits.summaries[:fits.count]:
                if <int>summary.reason in (ROUNDING, STALLED):
                    return self.fallback.run(fits)
        return 0

    cdef int fit_all(self, Fits fits) except -1 nogil:
        for k in range(fits.count):
            self.problem.retarget(fits.targets + k * self.target_size)
            fit(self, fits, k)
        return 0

    cdef const double* exchange_gram(self, const double* matrix) noexcept nogil:
        """Solve on another Gram matrix of the same size from now on. Returns the old one."""
        old, self.selector.matrix = self.selector.matrix, matrix
        self.convexity = -1
        return old


cdef class GramBatchSolver(BatchSolver):
    """Takes the sums X' y and y' y."""

    cdef int fit_all(self, Fits fits) except -1 nogil:
        for k in range(fits.count):
            fit_sums(self, fits, k, fits.targets + k * self.target_size, fits.squares[k], 0)
        return 0


cdef class DenseBatchSolver(BatchSolver):
    """Takes targets by rows of X, and finds their sums from the `source` of the Gram matrix."""

    cdef CrossProducts source
    cdef const double* weights
    cdef bint centred
    cdef double* memory

    def __init__(self, Search search, CrossProducts source, bint centred):
        BatchSolver.__init__(self, search, source.design.n_rows)
        self.source, self.centred, self.weights = source, centred, <double*>address(source.weights)

    cdef int fit_all(self, Fits fits) except -1 nogil:
        cdef Py_ssize_t first = 0, most = min(max(BLOCK_ENTRIES // self.target_size, 1), BLOCK)
        while first < fits.count:
            fit_block(self, fits, first, min(most, fits.count - first))
            first += most
        return 0


cdef int fit_block(
    DenseBatchSolver solver, Fits fits, Py_ssize_t first, Py_ssize_t count,
) except -1 nogil:
    cdef double means[BLOCK]
    n, p, weights = solver.target_size, solver.n_features, solver.weights
    request = Request(count, 1, NULL, NULL, NULL, NULL)
    reserve(solver, &solver.memory, count * (n + p) + solver.source.scratch_size(request))
    targets, scores = solver.memory, solver.memory + count * n
    copy(count * n, fits.targets + first * n, targets)
    for k in range(count):
        means[k] = centre(n, weights, targets + k * n) if solver.centred else 0
    clear(count * p, scores)
    request.targets, request.products = targets, scores
    solver.source.accumulate(request, 0, n, scores + count * p, solver.driver.scans.runner)
    for k in range(count):
        square = weighted_square(n, weights, targets + k * n)
        fit_sums(solver, fits, first + k, scores + k * p, square, means[k])
    return 0


cdef double weighted_square(Py_ssize_t n, const double* weights, const double* y) noexcept nogil:
    cdef double total = 0
    for i in range(n):
        total += weights[i] * y[i] * y[i]
    return total


cdef int fit_sums(
    BatchSolver solver, Fits fits, Py_ssize_t k, const double* scores, double square, double mean,
) except -1 nogil:
    problem = <void*>solver.problem
    (<NormalEquations>problem).given_scores = scores
    (<NormalEquations>problem).given_square = square
    (<NormalEquations>problem).target_means = &mean
    return fit(solver, fits, k)


cdef int fit(BatchSolver solver, Fits fits, Py_ssize_t k) except -1 nogil:
    solver.problem.initial = fits.starts + k * solver.n_features if fits.starts else NULL
    if solver.problem.convexity > 0 and solver.n_features <= FEW_FEATURES and not fits.starts:
        solver.problem.initial = fits.coefs + k * solver.n_features
        solver.selector.guess(<double*>solver.problem.initial)
    if fits.factors:
        take_factors(solver, fits, k)
    solver.driver.follow(&fits.alpha, 1)
    features, shifts = solver.problem.working_set.features, solver.problem.working_set.shifts
    answer, coef = attempt_at(solver.problem, 0), fits.coefs + k * solver.n_features
    clear(solver.n_features, coef)
    fits.intercepts[k], fits.summaries[k] = answer.point[0], answer.summary
    for slot in range(answer.size):
        coef[features[slot]] = w = answer.point[1 + slot] + 0.0  # never -0.0
        fits.intercepts[k] -= shifts[slot] * w if shifts else 0
    return 0


cdef void take_factors(BatchSolver solver, Fits fits, Py_ssize_t k) noexcept nogil:
    """A feature whose factor is infinite never enters, so it need only be kept out of the start."""
    p, start = solver.n_features, solver.problem.initial
    factor, coef = fits.factors + k * p, fits.coefs + k * p
    solver.problem.penalty.factor = factor
    if start:
        for j in range(p):
            coef[j] = start[j] if factor[j] < INFINITY else 0
        solver.problem.initial = coef
