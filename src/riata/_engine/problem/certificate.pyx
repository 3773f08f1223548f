"""The duality gap, for every loss, penalty and method.

For P(w) = f(X w) + g(w) and any theta, weak duality bounds P(w) - min P by

    [f(X w) + f*(-theta) + theta . X w]  +  [g(w) + g*(X' theta) - X' theta . w].

Both brackets are sums of terms that are never negative, so nothing cancels. Theta starts as minus
the loss's gradient, and is scaled down until g* is finite (the dual scaling of Fercoq, Gramfort and
Salmon, 2015). A score X' theta that is known only to within a rounding error is taken at its worst.

Scaling cannot help a *free* coordinate, which has no penalty and so needs a score of exactly zero,
nor a *weak* one, whose penalty is lost beside its column's rounding. For those, theta first takes
the Newton step that brings their scores into dg(w). That step is spared where the loss is known
to be strongly convex, since the distance from the scores to dg(w) then bounds the error by itself.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport copysign, fabs, hypot, sqrt
from libc.stdint cimport int32_t

from riata._engine.problem.projection cimport Projection
from riata._kernels.memory cimport clear, extend
from riata._penalties.penalty cimport is_free

cdef enum:
    MAX_PROJECTIONS = 10
    NEWTON_RUN = 5
    LARGEST_SUPPORT = 1000  # that a projection solves for directly

cdef double NOISE = 16 * DBL_EPSILON
# A penalty is weak if it lets coefficients cancel along directions that a Gram matrix cannot see.
cdef double WEAK_L1 = 1e-5   # of a score's largest possible size
cdef double WEAK_L2 = 1e-10  # of a column's square


cdef int certify(Problem problem, double largest_scaling) except -1 nogil:
    """Set `problem.certificate` for the point just measured.

    It holds over all features if those outside the working set allow the dual scaling that it uses.
    """
    coef, certificate = problem.model.coef, &problem.certificate
    certificate.objective = problem.loss + problem.penalty.value(coef)
    certificate.violation = problem.penalty.nearest_subgradient(
        coef, problem.scores, problem.norms, NOISE * problem.magnitude, problem.subgradient
    )
    problem.reset_dual()
    certificate.rounding = problem.objective_error()
    # Theta = 0 is always feasible.
    certificate.gap, certificate.scaling = certificate.objective + certificate.rounding, 0
    if problem.convexity > 0 and problem.penalty.has_free and largest_scaling == 1:
        gap = convex_gap(problem) + certificate.rounding
        if gap <= problem.watch.wanted_gap or not problem.watch.is_slow:
            certificate.gap, certificate.scaling = min(gap, certificate.gap), 1
            return 0
    cdef bint is_feasible = not problem.penalty.has_free and problem.is_balanced()
    if is_feasible:
        try_dual_point(problem, problem.score_error(), largest_scaling)
    if not is_feasible or projection_may_help(problem):
        plain_gap = certificate.gap
        try_projection(problem, largest_scaling)
        if is_feasible and not certificate.gap < plain_gap:
            problem.reset_dual()  # the features outside are checked against the theta that won
    return 0


cdef double convex_gap(Problem problem) noexcept nogil:
    """|v|^2 / (2 m), for a subgradient v of the objective and its strong convexity m."""
    cdef double total = 0, error = problem.score_error()
    for c in range(problem.penalty.size):
        if problem.norms[c] > 0:
            miss = fabs(problem.scores[c] - problem.subgradient[c]) / problem.norms[c] + error
            total += miss * miss
    return total / (2 * problem.convexity)


cdef bint projection_may_help(Problem problem) except -1 nogil:
    """Whether a slow fit, whose plain dual point is feasible, has anything to project or clip."""
    if not (problem.watch.is_slow and problem.certificate.gap > problem.watch.wanted_gap):
        return False
    if problem.certificate.scaling == 0:
        return True
    problem.reset_dual()
    extend(problem, &problem.is_projected, 0, problem.penalty.size)
    list_coordinates(problem)
    return problem.projection.size > 0


cdef void try_dual_point(Problem problem, double error, double largest_scaling) noexcept nogil:
    """Each score that was not projected may be off by `error` times its column's norm."""
    coef, scores = problem.model.coef, problem.dual_scores
    for c in range(problem.penalty.size):
        scores[c] += copysign(error * problem.norms[c], scores[c])
    for i in range(problem.projection.size):
        if problem.projection.coordinates[i] >= 0:
            scores[problem.projection.coordinates[i]] = problem.projection.targets[i]
    scaling = min(problem.penalty.dual_scaling(coef, scores, False), largest_scaling)
    try_scaling(problem, scaling)
    if problem.certificate.gap > problem.watch.wanted_gap:
        strict = problem.penalty.dual_scaling(coef, scores, True)
        if strict < scaling:
            try_scaling(problem, strict)


cdef void try_scaling(Problem problem, double scaling) noexcept nogil:
    if scaling > 0:
        penalty_gap = problem.penalty.gap(problem.model.coef, problem.dual_scores, scaling)
        gap = max(penalty_gap + problem.loss_gap(scaling), 0.0) + problem.certificate.rounding
        if gap < problem.certificate.gap:
            problem.certificate.gap, problem.certificate.scaling = gap, scaling


cdef int try_projection(Problem problem, double largest_scaling) except -1 nogil:
    """Newton steps on theta, repeated while rounding or the edge of f*'s domain spoils them."""
    problem.reset_dual()
    extend(problem, &problem.is_projected, 0, problem.penalty.size)
    problem.list_intercepts()
    for _ in range(MAX_PROJECTIONS):
        list_coordinates(problem)
        if problem.projection.size == 0 and not problem.penalty.has_free:
            return 0
        if not problem.measure_projection():
            return 0
        if problem.projection.is_solved():
            problem.certificate.rounding = problem.objective_error()
            try_dual_point(problem, problem.score_error(), largest_scaling)
            return 0
        solve(problem, problem.projection)
        problem.correct_dual()
    return 0


cdef int solve(Problem problem, Projection projection) except -1 nogil:
    """(H + P) d = scores - targets. The step also moves the penalty's gradient, by P d."""
    extend(problem, &problem.subgradient, 0, problem.penalty.size)
    problem.penalty.add_curvatures(problem.model.coef, problem.subgradient)
    for i in range(projection.size):
        c = projection.coordinates[i]
        if c >= 0:
            bend = problem.subgradient[c] + damping(problem, c)
            projection.norms[i] = hypot(projection.norms[i], sqrt(bend))
    projection.solve(curvature, <void*>problem, problem.model.batch.runner)
    add_bend(problem, projection.solution, projection.targets)
    return 0


cdef inline double damping(Problem problem, Py_ssize_t c) noexcept nogil:
    """Along dependent columns an L1 term is linear. This ends a step there, far past any kink."""
    share = problem.penalty.l1[c] / sqrt(problem.certificate.objective) / 100
    return share * share


cdef void add_bend(Problem problem, const double* vector, double* out) noexcept nogil:
    """out += P vector, where P is the penalty's Hessian on the projection's coordinates."""
    spread, coordinates = problem.subgradient, problem.projection.coordinates
    clear(problem.penalty.size, spread)
    for i in range(problem.projection.size):
        if coordinates[i] >= 0:
            spread[coordinates[i]] = vector[i]
    problem.penalty.curve(problem.model.coef, False, spread)
    for i in range(problem.projection.size):
        if coordinates[i] >= 0:
            out[i] += spread[coordinates[i]] + damping(problem, coordinates[i]) * vector[i]


cdef bint newton_pays(Problem problem) noexcept nogil:
    """Whether slow steps have by now cost as much as projecting the whole support would.

    A few such steps in a row should finish the fit. If they do not, the wait begins again.
    """
    cdef Py_ssize_t count = 0
    if problem.is_quadratic or not problem.watch.is_slow:
        return False
    l1, lower, upper = problem.penalty.l1, problem.penalty.lower, problem.penalty.upper
    for c in range(problem.penalty.size):  # a zero is projected too, if no kink or bound holds it
        count += problem.model.coef[c] != 0 or (l1[c] == 0 and lower[c] < 0 < upper[c])
    wait = 10 + count // 2
    return count <= LARGEST_SUPPORT and problem.watch.n_checks % (wait + NEWTON_RUN) >= wait


cdef int list_coordinates(Problem problem) except -1 nogil:
    """Add the free and weak coordinates, but for those that a kink or bound firmly holds."""
    cdef bint is_weak, is_held, takes_all = newton_pays(problem)
    coef, scores, noise = problem.model.coef, problem.dual_scores, problem.score_error()
    root = sqrt(2 * max(problem.null_objective, problem.loss))
    problem.penalty.nearest_subgradient(coef, scores, problem.norms, 0, problem.subgradient)
    for c in range(problem.penalty.size):
        norm, l2 = problem.norms[c], problem.penalty.l2[c]
        lower, upper = problem.penalty.lower[c], problem.penalty.upper[c]
        if problem.is_projected[c] or norm == 0 or lower == upper:
            continue
        is_weak = problem.penalty.l1[c] <= WEAK_L1 * norm * root and l2 <= WEAK_L2 * norm * norm
        is_held = problem.subgradient[c] == scores[c] and fabs(scores[c]) > noise * norm
        if is_free(problem.penalty, c) or (is_weak and problem.watch.is_slow) or takes_all:
            if lower < coef[c] < upper and coef[c] != 0:
                is_held = False
            elif is_reference(problem, c):
                is_held = True
            if not is_held:
                target = 0 if is_free(problem.penalty, c) else problem.subgradient[c]
                problem.projection.add(c, target)
                problem.is_projected[c] = True
    return 0


cdef bint is_reference(Problem problem, Py_ssize_t c) noexcept nogil:
    """Whether this zero must stay, because moving all outputs of its feature alike does nothing."""
    cdef bint is_last = problem.is_shift_invariant and problem.penalty.l1[c] > 0
    first = c - c % problem.outputs
    for other in range(first, first + problem.outputs):
        is_last &= other == c or problem.is_projected[other] != 0 or problem.model.coef[other] != 0
    return is_last and problem.penalty.is_separable


cdef int curvature(
    void* problem, Py_ssize_t count, const int32_t* coordinates, const double* vector, double* out,
) except -1 nogil:
    (<Problem>problem).curvature(count, coordinates, vector, out)
    add_bend(<Problem>problem, vector, out)
    return 0
