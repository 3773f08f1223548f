"""The duality gap, for every loss, penalty and method.

For P(w) = f(X w) + g(w) and any theta, weak duality bounds P(w) - min P by

    [f(X w) + f*(-theta) + theta . X w]  +  [g(w) + g*(X' theta) - X' theta . w].

Both brackets are sums of terms that are never negative, so nothing cancels. Theta starts as minus
the loss's gradient. An unpenalised coordinate makes g* infinite unless its score is zero, so theta
is first projected to make it so. It is then shrunk until g* is finite for the others too.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libc.stdint cimport int32_t

from riata._core.terms cimport is_blocked, is_free

cdef enum:
    MAX_PROJECTIONS = 4

cdef double NOISE = 16 * DBL_EPSILON


cdef int certify(Problem problem, double largest_shrink) except -1 nogil:
    """Find the gap at the point just measured.

    It holds over all features if those outside the working set allow the shrink that it uses.
    """
    coef, scores = problem.sub.coef, problem.dual_scores
    problem.objective = problem.loss + problem.terms.value(coef)
    problem.reset_dual()
    optimality = problem.terms.forgive(coef, scores, problem.norms, NOISE * problem.magnitude)
    problem.violation = optimality.violation
    if project(problem):
        optimality = problem.terms.forgive(coef, scores, problem.norms, NOISE * problem.magnitude)
    problem.rounding = optimality.forgiven + NOISE * problem.rounding_scale()
    problem.gap, problem.shrink = problem.objective + problem.rounding, 0  # theta = 0 is feasible
    shrink = min(problem.terms.shrink(coef, scores, False), largest_shrink)
    try_shrink(problem, shrink)
    if problem.gap > 2 * problem.tol * problem.null_objective:
        strict = problem.terms.shrink(coef, scores, True)
        if strict < shrink:
            try_shrink(problem, strict)
    return 0


cdef void try_shrink(Problem problem, double shrink) noexcept nogil:
    if shrink > 0:
        penalty_gap = problem.terms.gap(problem.sub.coef, problem.dual_scores, shrink)
        gap = max(penalty_gap + problem.loss_gap(shrink), 0.0) + problem.rounding
        if gap < problem.gap:
            problem.gap, problem.shrink = gap, shrink


cdef bint project(Problem problem) except -1 nogil:
    """Zero the scores of the free coordinates, except those that push against their bounds.

    That can turn such a score around, and then it is done again with that coordinate too.
    Says whether anything was done.
    """
    cdef bint needed
    for attempt in range(MAX_PROJECTIONS):
        noise = NOISE * problem.magnitude
        problem.projection.size = 0
        needed = problem.add_intercepts(noise)
        for c in range(problem.terms.size if problem.terms.has_free else 0):
            score, norm = problem.dual_scores[c], problem.norms[c]
            if not is_free(problem.terms, c) or norm == 0:
                continue
            if fabs(score) <= noise * norm:
                problem.projection.add(c, score, norm)
            elif not is_blocked(problem.terms, c, problem.sub.coef[c], score):
                problem.projection.add(c, score, norm)
                needed = True
        if not needed:
            return attempt > 0
        if attempt == 0:
            problem.reset_dual()  # nothing is forgiven until the end
        problem.projection.solve(curvature, <void*>problem, noise / 4, problem.sub.batch.runner)
        problem.correct_dual()
    return True


cdef int curvature(
    void* problem, Py_ssize_t count, const int32_t* coordinates, const double* vector, double* out,
) except -1 nogil:
    return (<Problem>problem).curvature(count, coordinates, vector, out)
