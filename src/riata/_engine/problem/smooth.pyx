"""A smooth loss with an L2 penalty alone, whose `RowMethod` needs no model and no copy of X."""

from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt

from riata._engine.methods.row_method cimport RowMethod
from riata._engine.problem.history cimport Attempt
from riata._kernels.memory cimport copy
from riata._penalties.penalty cimport clip

cdef double NOISE = 16 * DBL_EPSILON
cdef double DIVERGED = 1e6  # times the null objective


cdef class Smooth(RowProblem):
    def __init__(self, predictor, penalty, Py_ssize_t n_starts):
        RowProblem.__init__(self, predictor)
        self.n_starts, self.spectrum = n_starts, Spectrum(predictor, penalty)

    cdef int grow(self) except -1 nogil:
        RowProblem.grow(self)
        self.history.extrapolates = False  # the method's first step follows the path better
        (<RowMethod>self.method).intercepts = self.intercepts
        (<RowMethod>self.method).scores = self.scores
        return 0

    cdef int begin(self) except -1 nogil:
        index, size = self.history.current.index, self.penalty.size
        if self.successor is not None and self.penalty.alpha < self.easy_alpha:
            hand_over(self)
        if index < self.n_starts:
            move_to_start(self, self.initial + index * size)
            (<RowMethod>self.method).restart(False)
        elif index == 0:
            if self.null_scores:
                copy(size, self.null_scores, self.scores)
            (<RowMethod>self.method).restart(self.null_scores != NULL)
        return self.method.begin()

    cdef int measure(self) except -1 nogil:
        (<RowMethod>self.method).finish()
        if not self.predictor.value <= DIVERGED * self.null_objective:
            start_again(self)
        self.loss, self.remaining = self.predictor.value, self.method.remaining
        self.find_weights(1e-3)
        q, root = self.outputs, sqrt(self.predictor.typical_curvature())
        for j in range(self.penalty.n_features):
            mean, deviation = self.moments.mean[j], self.moments.deviation[j]
            norm = root * sqrt(mean * mean + deviation * deviation)  # nothing is centred in place
            for c in range(j * q, j * q + q):
                self.norms[c] = norm
                self.scores[c] = self.scores[c] if self.moments.reach[j] > 0 else 0
        return self.find_rounding(self.norms)

    cdef double degrees_of_freedom(self) except -1 nogil:
        known = self.method.factored_degrees()
        return known if known >= 0 else self.spectrum.degrees()

    cdef double score_error(self) noexcept nogil:
        return NOISE * sqrt(2 * self.loss * self.outputs)

    cdef int save(self, Attempt* attempt) except -1 nogil:
        return 0


cdef int hand_over(Smooth problem) except -1 nogil:
    problem.successor.n_iter, problem.settings.method = 0, problem.successor_name
    with gil:
        problem.method, problem.successor = problem.successor, None
    problem.grow()
    return (<RowMethod>problem.method).restart(False)


cdef int start_again(Smooth problem) except -1 nogil:
    """Dual ascent need not lower the objective, and rounding can drive it far away."""
    problem.rest()
    problem.predictor.fit_null(problem.intercepts)
    problem.find_scores(problem.predictor.dual, problem.scores)
    return (<RowMethod>problem.method).restart(True)


cdef int move_to_start(Smooth problem, const double* start) except -1 nogil:
    cdef bint is_constant
    coef = problem.model.coef
    for c in range(problem.penalty.size):
        is_constant = problem.moments.reach[c // problem.outputs] == 0
        w = 0 if is_constant else start[c]
        coef[c] = clip(w, problem.penalty.lower[c], problem.penalty.upper[c])
    if problem.is_shift_invariant:
        problem.penalty.centre_outputs(coef)
    problem.predictor.move_to(problem.intercepts, coef)
    problem.predictor.balance(problem.intercepts, 1e-12 * problem.null_objective)
    if not problem.predictor.value + problem.penalty.value(coef) <= 2 * problem.null_objective:
        problem.rest()  # the start is worse than none
        problem.predictor.fit_null(problem.intercepts)
    return 0
