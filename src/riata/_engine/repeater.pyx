"""One compiled least-squares problem, aimed at one target after another without the GIL."""

from riata._engine.methods.descent cimport Descent
from riata._engine.path.driver cimport Driver
from riata._engine.path.gram_search cimport GramSearch
from riata._kernels.memory cimport address, clear, copy, reserve
from riata._engine.problem.problem cimport Attempt, attempt_at
from riata._design.products cimport CrossProducts, Request
from riata._engine.path.search cimport Search
from riata._engine.problem.least_squares cimport centre

cdef enum:
    BLOCK = 64             # targets that share a pass over X
    BLOCK_ENTRIES = 1 << 22


cdef class Repeater(Workspace):
    """For one output and no groups. Only one thread may use it at a time."""

    def __init__(self, Problem problem, Py_ssize_t target_size):
        self.problem, self.target_size = problem, target_size
        self.n_features = problem.penalty.n_features
        if isinstance(problem.sub, Descent):
            self.first_rate = (<Descent>problem.sub).rate

    def solve(self, double alpha, targets, squares, starts, coefs, intercepts, summaries):
        """The arrays are those of `Fits`."""
        fits = Fits(
            len(targets), alpha, <double*>address(targets), <double*>address(squares),
            <double*>address(starts), <double*>address(coefs), <double*>address(intercepts),
            <Summary*>address(summaries),
        )
        with nogil:
            self.run(fits)

    cdef int run(self, Fits fits) except -1 nogil:
        return 0


cdef class RowRepeater(Repeater):
    cdef Driver driver

    def __init__(self, Problem problem):
        Repeater.__init__(self, problem, problem.working_set.design.n_rows)
        self.driver = Driver([Search([problem])], problem.working_set.batch.runner)

    cdef int run(self, Fits fits) except -1 nogil:
        for k in range(fits.count):
            self.problem.retarget(fits.targets + k * self.target_size)
            self.problem.initial, self.problem.record.count = prepare(self, fits, k), 0
            self.driver.follow(&fits.alpha, 1)
            write(self, attempt_at(self.problem, 0), fits, k)
        return 0


cdef class Retrying(Repeater):
    """Where rounding stops the first repeater, the second, which keeps more digits, goes on."""

    cdef Repeater first, second

    def __init__(self, Repeater first, Repeater second):
        Repeater.__init__(self, first.problem, first.target_size)
        self.first, self.second = first, second

    cdef int run(self, Fits fits) except -1 nogil:
        self.first.run(fits)
        for summary in fits.summaries[:fits.count]:
            if not summary.complete and summary.n_iter < self.problem.max_iter:
                return self.second.run(fits)
        return 0


cdef class GramRepeater(Repeater):
    """The arguments are those of a `GramSearch`."""

    cdef GramSearch search

    def __init__(self, Problem problem, matrix, means):
        Repeater.__init__(self, problem, len(means))
        self.search = GramSearch(problem, matrix, means)

    cdef int run(self, Fits fits) except -1 nogil:
        for k in range(fits.count):
            fit(self, fits, k, fits.targets + k * self.target_size, fits.squares[k], 0)
        return 0


cdef class DenseRepeater(GramRepeater):
    """Takes targets by rows of X, and finds their scores from the `source` of the Gram matrix."""

    cdef CrossProducts source
    cdef const double* weights
    cdef bint centred
    cdef double* memory

    def __init__(self, Problem problem, matrix, means, CrossProducts source, bint centred):
        GramRepeater.__init__(self, problem, matrix, means)
        self.source, self.centred, self.weights = source, centred, <double*>address(source.weights)
        self.target_size = source.design.n_rows

    cdef int run(self, Fits fits) except -1 nogil:
        cdef Py_ssize_t first = 0, most = min(max(BLOCK_ENTRIES // self.target_size, 1), BLOCK)
        while first < fits.count:
            fit_block(self, fits, first, min(most, fits.count - first))
            first += most
        return 0


cdef int fit_block(
    DenseRepeater repeater, Fits fits, Py_ssize_t first, Py_ssize_t count,
) except -1 nogil:
    cdef double means[BLOCK]
    n, p, weights = repeater.target_size, repeater.n_features, repeater.weights
    request = Request(count, 1, NULL, NULL, NULL, NULL)
    reserve(repeater, &repeater.memory, count * (n + p) + repeater.source.scratch_size(request))
    targets, scores = repeater.memory, repeater.memory + count * n
    copy(count * n, fits.targets + first * n, targets)
    for k in range(count):
        means[k] = centre(n, weights, targets + k * n) if repeater.centred else 0
    clear(count * p, scores)
    request.targets, request.products = targets, scores
    repeater.source.accumulate(request, 0, n, scores + count * p, repeater.problem.sub.batch.runner)
    for k in range(count):
        square = weighted_square(n, weights, targets + k * n)
        fit(repeater, fits, first + k, scores + k * p, square, means[k])
    return 0


cdef double weighted_square(Py_ssize_t n, const double* weights, const double* y) noexcept nogil:
    cdef double total = 0
    for i in range(n):
        total += weights[i] * y[i] * y[i]
    return total


cdef int fit(
    GramRepeater repeater, Fits fits, Py_ssize_t k, const double* scores, double square,
    double mean,
) except -1 nogil:
    answer = repeater.search.solve(scores, square, mean, fits.alpha, prepare(repeater, fits, k))
    write(repeater, answer, fits, k)
    return 0


cdef const double* prepare(Repeater repeater, Fits fits, Py_ssize_t k) noexcept nogil:
    """Drop what the method has learnt, so that no fit depends on the last, and give the start."""
    repeater.problem.sub.gram_credit = 0
    if repeater.first_rate:
        (<Descent>repeater.problem.sub).rate = repeater.first_rate
    return fits.starts + k * repeater.n_features if fits.starts else NULL


cdef void write(Repeater repeater, Attempt* answer, Fits fits, Py_ssize_t k) noexcept nogil:
    features, shifts = repeater.problem.working_set.features, repeater.problem.working_set.shifts
    coef = fits.coefs + k * repeater.n_features
    clear(repeater.n_features, coef)
    fits.intercepts[k], fits.summaries[k] = answer.point[0], answer.summary
    for slot in range(answer.size):
        coef[features[slot]] = w = answer.point[1 + slot] + 0.0  # never -0.0
        fits.intercepts[k] -= shifts[slot] * w if shifts else 0
