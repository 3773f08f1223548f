"""The one stopping rule. It judges each certificate, and names the reason why a fit ends.

A fit has *converged* if its gap is within `tolerance.gap_share`. It stops for that reason once it
also meets the KKT conditions, and the estimate of its error is within `tolerance.estimate_share`.
"""

from libc.math cimport INFINITY, fabs

from riata._engine.record cimport (
    CALLBACK, CONVERGED, GO_ON, MAX_ITER, NO_MINIMISER, ROUNDING, STALLED, Summary,
)
from riata._engine.tolerance cimport estimate_share, gap_share, kkt_share, rounding_floor
from riata._penalties.coordinate cimport is_blocked, tie
from riata._penalties.penalty cimport clip

cdef enum:
    MAX_STALLS = 3    # checks in a row after which rounding has hidden all progress
    MAX_IDLE = 100    # checks in a row that have lowered neither the gap nor the objective
    MAX_CHECKS = 200  # of a quadratic: so many exact steps that fall short point to rounding
    MAX_POLISHES = 6  # extra rounds for a fit that keeps the promise and could be exact

cdef double POLISH_WORK = 2e6  # multiply-adds
cdef double POLISH_ROUNDS = 3, ROW_WORK = 80  # that polishing takes, and a row's share of each
cdef double SPARSE_RATIO = 0.1  # the least l1_ratio at which a solution is taken to be sparse
cdef double EXACT = 1e-9  # the violation, as a share of the L1 weight, of an exact solution


cdef struct Targets:  # each is at least what rounding allows
    double gap       # that counts as converged
    double wanted    # the gap to reach before stopping, which may be smaller
    double hoped     # and a still smaller one, to reach only if nothing is in the way
    double estimate


cdef void watch_path(Problem problem) noexcept nogil:
    """Call once the null objective is known."""
    problem.watch.first_error = allowed_error(problem)


cdef void watch_alpha(Problem problem) noexcept nogil:
    """Call when a point has been loaded."""
    watch = &problem.watch
    watch.n_checks = watch.n_stalls = watch.n_idle = watch.n_polishes = 0
    watch.last_gap = watch.least_gap = watch.least_objective = INFINITY
    watch.is_slow = False
    watch.wanted_gap = wanted_gap(problem)


cdef Reason stop_reason(Problem problem, bint is_interrupted) noexcept nogil:
    """Judge the certificate that has just been made. To go on, aim the next run lower."""
    cdef Reason obstacle
    problem.watch.wanted_gap = wanted_gap(problem)
    targets = find_targets(problem)
    if is_interrupted:
        obstacle = CALLBACK
    elif problem.method.n_iter >= problem.settings.max_iter:
        obstacle = MAX_ITER
    else:
        note_progress(problem, targets)
        obstacle = find_obstacle(problem, targets)
    if problem.method.settled and not problem.method.is_exact:
        aim(problem, targets)
    if not keeps_promise(problem, targets):
        return obstacle
    if obstacle == GO_ON and (problem.certificate.gap > targets.hoped or wants_polish(problem)):
        return GO_ON
    return CONVERGED


cdef int conclude(Problem problem, Reason reason) except -1 nogil:
    """Store the point, with its certificate and the room that it leaves for other features."""
    attempt, certificate = problem.history.current, problem.certificate
    cdef bint converged = certificate.gap <= find_targets(problem).gap < INFINITY
    df = problem.degrees_of_freedom() if problem.settings.wants_df else 0
    attempt.summary = Summary(
        certificate.objective, problem.loss, certificate.gap, problem.null_objective, df, 0,
        converged and reason != NO_MINIMISER, <int>reason, problem.settings.method,
    )
    slack = min(1 / certificate.scaling - 1, kkt_share(problem.settings.tol), twin_slack(problem))
    attempt.slack = max(slack, 1e-12)
    return problem.store()


cdef inline double allowed_error(Problem problem) noexcept nogil:
    return estimate_share(problem.settings.tol) * problem.null_objective


cdef Targets find_targets(Problem problem) noexcept nogil:
    scale = max(problem.null_objective, problem.certificate.objective)
    floor = rounding_floor(problem.certificate.rounding + scaling_loss(problem), scale)
    wanted = hoped = problem.watch.wanted_gap
    if problem.penalty.l1_ratio == 0 and not problem.penalty.has_free:
        # At a large alpha, w = 0 would pass. This bounds w's relative error as the KKT test would.
        gain = fabs(problem.null_objective - problem.certificate.objective)
        relative = kkt_share(problem.settings.tol) ** 2 * gain
        hoped = min(wanted, max(relative, 4 * problem.certificate.rounding))
        if problem.gap_scale == 0:  # with a kink, w = 0 can be the answer at every alpha
            wanted = hoped
    if not problem.penalty.has_free and (problem.penalty.l1_ratio == 0 or problem.gap_scale > 0):
        # At a small alpha, any w that separates the classes would pass, however narrow its margin.
        hoped = min(hoped, kkt_share(problem.settings.tol) * problem.certificate.objective)
    return Targets(
        max(gap_share(problem.settings.tol) * problem.null_objective, floor),
        max(wanted, floor),
        max(hoped, floor),
        max(allowed_error(problem), floor),
    )


cdef bint keeps_promise(Problem problem, Targets targets) noexcept nogil:
    """At a kink the scores are not unique, so there the gap alone shows the KKT conditions."""
    certificate = problem.certificate
    violation = 0 if problem.gap_scale > 0 else certificate.violation
    return (
        certificate.gap <= targets.wanted < INFINITY
        and violation <= max(kkt_share(problem.settings.tol), 4 * tie())
        and min(certificate.gap, problem.remaining + certificate.rounding) <= targets.estimate
        and drift(problem, targets) <= targets.estimate
        and not problem.is_escaping
    )


cdef double wanted_gap(Problem problem) noexcept nogil:
    """The gap under which the fall of the objective can be trusted to say how much of it is left.

    Sweeps over a sparse support converge linearly, and `drift` and `twin_slack` cover their flat
    directions. A small support that could not spare the work of a Newton step proves its error.
    Nothing covers those of gradient steps, of groups, of coupled outputs or of a dense solution.
    """
    if problem.gap_scale > 0:
        return estimate_share(problem.settings.tol) * problem.gap_scale
    cdef bint sweeps_coordinates = problem.penalty.is_separable and not problem.method.is_gradual
    cdef bint is_spared = problem.model.spare_work < INFINITY and not problem.method.is_exact
    if not sweeps_coordinates or problem.outputs > 1 or problem.penalty.l1_ratio < SPARSE_RATIO:
        return allowed_error(problem)
    if is_spared and problem.method.can_be_exact():
        return allowed_error(problem)
    return gap_share(problem.settings.tol) * problem.null_objective


cdef double scaling_loss(Problem problem) noexcept nogil:
    """The gap at an exact solution, where the error in the scores forces some dual scaling."""
    cdef double worst = 0, error = problem.score_error()
    l1 = problem.penalty.l1
    if problem.certificate.gap <= allowed_error(problem) or error == 0:
        return 0
    for c in range(problem.penalty.size):
        if l1[c] > 0 and error * problem.norms[c] > worst * l1[c]:
            worst = error * problem.norms[c] / l1[c]
    return worst * (problem.certificate.objective - problem.loss)


cdef void note_progress(Problem problem, Targets targets) noexcept nogil:
    watch, now = &problem.watch, problem.certificate
    watch.n_checks += problem.method.settled or not problem.is_quadratic
    watch.is_slow |= watch.n_checks > 2 and now.gap > 0.3 * watch.last_gap
    watch.is_slow &= problem.penalty.is_convex
    watch.last_gap, watch.n_idle = now.gap, watch.n_idle + 1
    gain = watch.least_objective - now.objective
    if now.gap < 0.99 * watch.least_gap or gain > now.rounding + targets.estimate / 1000:
        watch.least_gap = min(watch.least_gap, now.gap)
        watch.least_objective, watch.n_idle = now.objective, 0
    cdef bint stalled = problem.remaining <= 1e-28 * problem.magnitude * problem.magnitude
    watch.n_stalls = watch.n_stalls + 1 if stalled else 0


cdef Reason find_obstacle(Problem problem, Targets targets) noexcept nogil:
    """What prevents further progress, if anything does."""
    watch, now = problem.watch, problem.certificate
    cdef Reason reason = GO_ON
    cdef bint is_lost = now.rounding > targets.estimate and problem.remaining <= now.rounding
    cdef bint is_spent = problem.has_fallback and watch.n_checks > MAX_CHECKS
    if problem.is_escaping and now.gap <= max(watch.wanted_gap, targets.estimate):
        if problem.remaining <= 1e-11 * problem.null_objective:
            return NO_MINIMISER
    if problem.is_blurred or is_spent or not now.rounding < INFINITY:
        reason = ROUNDING
    elif watch.n_checks > problem.settings.max_iter:
        reason = MAX_ITER
    elif is_lost:
        reason = ROUNDING if problem.is_quadratic or watch.n_idle > MAX_STALLS else GO_ON
    elif watch.n_stalls > MAX_STALLS + 2:
        reason = ROUNDING
    elif watch.n_idle > MAX_IDLE:
        reason = STALLED
    return NO_MINIMISER if reason != GO_ON and problem.is_escaping else reason


cdef void aim(Problem problem, Targets targets) noexcept nogil:
    """Set the error at which the certificate should just pass, from how far it is off now.

    Near the optimum, the gap and the violation go as the square root of the error.
    """
    violation = problem.certificate.violation / kkt_share(problem.settings.tol)
    excess = max(problem.certificate.gap / targets.hoped, violation)
    excess = max(excess, drift(problem, targets) / targets.estimate)
    share = 0.5 / max(excess * excess, 1e-12)
    error = problem.remaining * (clip(share, 1e-3, 0.3) if excess > 1 else share)
    problem.budget.error = min(error, allowed_error(problem))
    if error > 0:
        problem.watch.first_error = max(problem.budget.error, problem.watch.first_error / 10)


cdef double drift(Problem problem, Targets targets) noexcept nogil:
    """What the support could still gain along flat directions, which the sweeps' rate hides.

    Near twins trade weight at a steady gain, the difference of their violations, until one is zero.
    The violation may be the shrinking twin's, or the growing one's, whose own size says nothing.
    A trade leaves the predictions as they are, and those are all that a fold's fit is for.
    """
    cdef bint is_proven = problem.method.is_exact or problem.certificate.gap <= targets.estimate
    if is_proven or problem.settings.is_fold:
        return 0
    coef, scores, subgradient = problem.model.coef, problem.scores, problem.subgradient
    problem.penalty.nearest_subgradient(coef, scores, problem.norms, 0, subgradient)
    total = problem.certificate.violation * largest_term(problem)
    for c in range(problem.penalty.size):
        total += fabs(coef[c] * (scores[c] - subgradient[c]))
    return min(total, problem.certificate.gap)


cdef double twin_slack(Problem problem) noexcept nogil:
    """The violation, as a share of its L1 weight, that is harmless in a feature that is left out.

    It may be the near twin of one in the support. Taking that one's place would gain the violation
    times that one's penalty, which is far more than a step in its own coordinate suggests.
    """
    largest = largest_term(problem)
    return allowed_error(problem) / largest if largest > 0 else INFINITY


cdef double largest_term(Problem problem) noexcept nogil:
    """Of the L1 penalty."""
    cdef double largest = 0
    for c in range(problem.penalty.size):
        largest = max(largest, problem.penalty.l1[c] * fabs(problem.model.coef[c]))
    return largest


cdef bint lacks_a_twin(Problem problem) noexcept nogil:
    if not problem.penalty.is_separable:
        return False
    limit = 1 + twin_slack(problem)
    for c in range(problem.penalty.size):
        score = problem.scores[c]
        if problem.model.coef[c] == 0 and fabs(score) > limit * problem.penalty.l1[c] > 0:
            if not is_blocked(problem.penalty, c, 0, score):
                return True
    return False


cdef bint can_spare_polish(Problem problem) noexcept nogil:
    """Where the loss or the penalty is not quadratic, an exact solution takes several rounds."""
    if problem.is_quadratic and problem.penalty.is_separable:
        return problem.method.is_exact or problem.model.spare_work == INFINITY
    if problem.settings.is_path or problem.model.spare_work == INFINITY:
        return not problem.settings.is_path
    work = problem.model.columns.sweep_cost(problem.penalty.size)
    work += ROW_WORK * problem.model.columns.n_rows * problem.outputs
    work += problem.working_set.gram_sums.cost(0, 1) * problem.outputs
    return POLISH_ROUNDS * work <= problem.model.spare_work


cdef bint wants_polish(Problem problem) noexcept nogil:
    """A small support is solved exactly, beyond the promise, where that costs little."""
    if not problem.method.can_be_exact():
        return False
    if not (can_spare_polish(problem) or lacks_a_twin(problem)):
        return False
    problem.model.spare_work = INFINITY
    # Coupled outputs converge only linearly, so they get more rounds where a round costs little.
    cost = POLISH_WORK if problem.model.columns is None else problem.model.columns.sweep_cost(0)
    # They get still more while the gap does not prove the estimate, which a flat valley deceives.
    rounds = MAX_POLISHES * (10.0 if problem.certificate.gap <= allowed_error(problem) else 100.0)
    if problem.watch.n_polishes >= max(MAX_POLISHES, min(POLISH_WORK / cost, rounds)):
        return False
    problem.watch.n_polishes += 1
    cdef bint is_tight = problem.certificate.gap <= EXACT * problem.null_objective
    return problem.certificate.violation > EXACT or not (problem.method.is_exact and is_tight)
