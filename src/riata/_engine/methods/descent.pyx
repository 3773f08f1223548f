"""Cyclic coordinate descent (Friedman, Hastie and Tibshirani, 2010). `update` is in descent.pxd.

Between sweeps comes a Newton step on the active set, where that pays, or else Anderson
extrapolation (Bertrand and Massias, 2021).
"""

from libc.math cimport INFINITY, fabs, log
from libc.string cimport memset

from riata._engine.methods.anderson cimport MEMORY
from riata._engine.methods.method cimport Budget, goal_of
from riata._engine.methods.newton cimport Newton
from riata._engine.quadratic.hessian cimport Hessian
from riata._engine.quadratic.quadratic cimport update_caches, uses_columns
from riata._kernels.memory cimport hold, item_at, reserve

cdef enum:
    SMALL_ACTIVE_SET = 192  # up to here, a fit ends with a Newton step if it can spare the work

cdef double SHARED_SWEEP = 1e5  # the work for each output, from which each is a job of its own
cdef double MARGIN = 10  # on the estimate of the remaining error
# A feature that enters may be the near twin of another, which the rate has had no time to show.
cdef double ENTRY_MARGIN = 20
cdef double NEWTON_HANDICAP = 2.5  # the count of sweeps left is a cautious one
cdef double SLOWEST_RATE = 0.9999
cdef double UNSETTLED_SHARE = 0.2  # of a sweep's moves that enter or leave the support
cdef double DRIFT = 0.03  # the most that a move may differ from the last, as a share of its length
cdef double STRIDE = 4    # by which each trial along a drift is longer than the last
# The sweeps to come that each past sweep foretells, along a path and in a single fit.
cdef double PATH_OUTLOOK = 1.5, FIT_OUTLOOK = 0.7


cdef class Descent(Method):
    def __init__(self, *args):
        Method.__init__(self, *args)
        self.anderson = Anderson()
        self.newtons = tuple([Newton(k) for k in range(self.model.outputs)])

    cdef void reset(self) noexcept nogil:
        Method.reset(self)
        self.rate = 0.7

    cdef int resize(self, Py_ssize_t size) except -1 nogil:
        reserve(self, &self.awake, size)
        reserve(self, &self.before, size)
        return Method.resize(self, size)

    cdef int forget_factors(self) except -1 nogil:
        for k in range(self.model.outputs):
            (<Newton>item_at(self.newtons, k)).factor.size = 0
        return 0

    cdef int begin(self) except -1 nogil:
        Method.begin(self)
        self.work = 0
        return restart_history(self)

    cdef int resume(self, Budget budget) except -1 nogil:
        memset(self.awake, True, self.model.size)
        return Method.resume(self, budget)

    cdef int sweep(self) except -1 nogil:
        """Minimise over each coordinate that is awake, in turn."""
        q = self.model.outputs
        if q == 1 or (<Hessian>self.model.form).sweep_cost(0) < SHARED_SWEEP * q:
            return sweep_outputs(self, <Hessian>self.model.form, 0, q, &self.tally)
        hold(self, <void**>&self.tallies, q * sizeof(Tally))
        self.model.batch.runner.run(sweep_output, <void*>self, q)  # outputs do not interact
        for own in self.tallies[:q]:
            self.tally.decrease += own.decrease
            self.tally.entry_decrease += own.entry_decrease
            self.tally.n_moved += own.n_moved
            self.tally.n_flipped += own.n_flipped
        return 0

    cdef int iterate(self) except -1 nogil:
        if not self.swept:
            start_sweep(self)
            self.sweep()
        self.swept = self.model.has_scores = self.is_exact = False
        self.model.cache_age += 1
        if self.tally.n_flipped > UNSETTLED_SHARE * self.tally.n_moved:
            memset(self.awake, True, self.model.size)  # the zeros' scores have changed too
        sweep_cost = (<Hessian>self.model.form).sweep_cost(self.tally.n_moved)
        if uses_columns(self.model):
            sweep_cost *= self.model.column_share
        self.work += sweep_cost
        sweeps_left = estimate_remaining(self)
        likely_sweeps = min(sweeps_left / 3, 1.5 * self.work / sweep_cost)
        outlook = PATH_OUTLOOK if self.model.spare_work == INFINITY else FIT_OUTLOOK
        if self.model.weigh_gram(self.tally.n_moved, outlook, likely_sweeps):
            take_new_form(self)
        elif newton_pays(self, sweeps_left * sweep_cost):
            finish_with_newton(self)
        elif not (self.settled or ends_scouting(self)):
            extrapolate(self, <Hessian>self.model.form)
        return 0

    cdef double plan_newton(self) except -1 nogil:
        """The cost of a Newton step. Sets `n_active`."""
        cdef double cost = 0
        self.n_active = 0
        for k in range(self.model.outputs):
            cost += (<Newton>item_at(self.newtons, k)).plan(self, <Hessian>self.model.form)
            self.n_active = max(self.n_active, (<Newton>item_at(self.newtons, k)).n_active)
        return cost

    cdef double newton_step(self) except -1 nogil:
        cdef double decrease = 0
        for k in range(self.model.outputs):
            decrease += (<Newton>item_at(self.newtons, k)).step(self, <Hessian>self.model.form)
        return decrease

    cdef bint can_be_exact(self) noexcept nogil:
        return self.n_active <= SMALL_ACTIVE_SET

    cdef double factored_degrees(self) except -2 nogil:
        cdef double total = 0
        cdef bint is_large
        if not self.is_exact:
            is_large = self.n_active > 2 * SMALL_ACTIVE_SET
            if is_large or self.plan_newton() == INFINITY or not self.can_be_exact():
                return -1
            for k in range(self.model.outputs):
                (<Newton>item_at(self.newtons, k)).update_factor(self, <Hessian>self.model.form)
        elif self.penalty.has_l2 and self.n_active > SMALL_ACTIVE_SET:
            return -1
        for k in range(self.model.outputs):
            total += (<Newton>item_at(self.newtons, k)).factor.trace(
                <Hessian>self.model.form, self.penalty.l2
            )
        return total


cdef int sweep_output(void* descent, Py_ssize_t k) except -1 nogil:
    hessian, tally = (<Descent>descent).model.form, (<Descent>descent).tallies + k
    return sweep_outputs(<Descent>descent, <Hessian>hessian, k, k + 1, tally)


cdef int sweep_outputs(
    Descent descent, Hessian hessian, Py_ssize_t first, Py_ssize_t last, Tally* out,
) except -1 nogil:
    tally = Tally(0, 0, 0, 0)
    for slot in range(hessian.size):
        if slot % 256 == 255:
            descent.model.batch.runner.poll()
        for k in range(first, last):
            c = slot * descent.model.outputs + k
            if descent.awake[c]:
                move = update(descent, c, hessian.diagonal[c], hessian.product(slot, k), &tally)
                if move != 0:
                    hessian.add(slot, k, move)
    out[0] = tally
    return 0


cdef inline bint ends_scouting(Descent descent) noexcept nogil:
    return descent.budget.is_scouting and descent.n_iter + 1 == descent.budget.max_iter


cdef int restart_history(Descent descent) except -1 nogil:
    descent.last_decrease = 0
    cache_size = (<Hessian>descent.model.form).stride * descent.model.outputs
    if descent.model.working_set.is_frugal:  # `extrapolate` then computes the cache afresh
        cache_size = 0
    return descent.anderson.restart(descent.model.size, cache_size)


cdef double estimate_remaining(Descent descent) noexcept nogil:
    """Sum the sweeps' decreases as a geometric series, and return how many more are needed."""
    decrease = max(descent.tally.decrease, 0.0)
    if descent.last_decrease > 0:  # quick to believe in slow convergence, slow to forget it
        rate = min(decrease / descent.last_decrease, (1 + descent.rate) / 2, SLOWEST_RATE)
        descent.rate = max(rate, 0.7 * descent.rate + 0.3 * rate)
    descent.last_decrease = decrease
    descent.progress += decrease
    foreseen = decrease + ENTRY_MARGIN * descent.tally.entry_decrease
    descent.remaining = MARGIN * foreseen / (1 - descent.rate)
    descent.settled = descent.remaining <= goal_of(descent)
    if descent.settled:
        return 0
    goal = max(goal_of(descent), 1e-30 * descent.remaining)
    return 1 + log(goal / descent.remaining) / log(descent.rate)


cdef bint newton_pays(Descent descent, double work_left) except -1 nogil:
    work_saved = descent.work + min(work_left, 30 * descent.work)
    descent.n_active = moved = descent.tally.n_moved // descent.model.outputs
    if descent.settled:
        if moved > 2 * SMALL_ACTIVE_SET:
            return False
        cost = descent.plan_newton()
        spare = 0 if descent.budget.is_scouting else descent.model.spare_work
        return descent.can_be_exact() and cost <= spare + descent.work
    if work_saved < NEWTON_HANDICAP * moved * moved:  # too dear even with a factor at hand
        return False
    cost = descent.plan_newton()
    # A coordinate that flipped in the last sweep is a sign of one that the step will drop.
    cost += <double>descent.tally.n_flipped * descent.n_active * descent.n_active
    return NEWTON_HANDICAP * cost < work_saved


cdef int take_new_form(Descent descent) except -1 nogil:
    renew_cache(descent)
    return restart_history(descent)


cdef int renew_cache(Descent descent) except -1 nogil:
    this = <void*>descent.model
    return update_caches(&this, 1)


cdef int finish_with_newton(Descent descent) except -1 nogil:
    # From columns, the factor's entries come one at a time, which can cost more than all at once.
    if uses_columns(descent.model):
        cost = descent.plan_newton()
        descent.model.gram_credit += cost
        if descent.model.weigh_gram(0, 0, 0):
            take_new_form(descent)
            descent.plan_newton()
    swept, decrease = descent.tally.decrease, descent.newton_step()
    # What the step gained, the sweeps would have needed this rate to gain.
    if decrease > 0 and swept > 0:
        descent.rate = min(max(decrease / (decrease + swept), 0.5), SLOWEST_RATE)
    descent.progress += decrease
    descent.remaining = MARGIN * (max(swept, 0.0) + decrease)
    descent.settled = descent.is_exact = True
    descent.work = 0
    return restart_history(descent)


cdef int extrapolate(Descent descent, Hessian hessian) except -1 nogil:
    """Move to the Anderson point, kept in the sweep's orthant, if the objective is lower there."""
    value, coef = descent.model.value(), descent.model.coef
    cache = hessian.cache if descent.anderson.extra else NULL
    cdef bint has_moved = descent.anderson.extrapolate(descent.before, hessian.norms, coef, cache)
    if is_drifting(descent):
        return follow_drift(descent, value)
    if not has_moved:
        return 0
    swept, unprojected = descent.anderson.last_point(), descent.before
    copy(descent.model.size, descent.model.coef, unprojected)
    descent.penalty.project_orthant(swept, descent.model.coef)
    if cache:
        for c in range(descent.model.size):
            move = descent.model.coef[c] - unprojected[c]
            if move != 0:
                hessian.add(c // descent.model.outputs, c % descent.model.outputs, move)
    else:
        renew_cache(descent)
    decrease = value - descent.model.value() - descent.penalty.change(swept, coef)
    if decrease > -1e-15 * fabs(value):
        descent.progress += max(decrease, 0.0)
        return 0
    descent.anderson.retreat(descent.model.coef, cache)
    return 0 if cache else renew_cache(descent)


cdef bint is_drifting(Descent descent) noexcept nogil:
    """Whether the sweeps repeat one move, which Anderson's combinations can never cancel.

    They do where the loss is flat and only the L1 term slopes, as along the sum of all the levels
    of a category. The drift ends when a coefficient reaches zero.
    """
    count, products = descent.anderson.count, descent.anderson.products
    if count < MEMORY or not (descent.penalty.is_separable and descent.penalty.is_convex):
        return False
    new, old = (count - 1) % MEMORY, (count - 2) % MEMORY
    change = products[new][new] - 2 * products[new][old] + products[old][old]
    return change < DRIFT * DRIFT * products[new][new]


cdef int follow_drift(Descent descent, double value) except -1 nogil:
    """Repeat the sweep's move, in ever longer strides while the objective falls below `value`."""
    cdef double length = 0, gain = 0
    while True:
        trial = STRIDE * max(length, 1.0)
        decrease = value - value_along(descent, trial)
        if not decrease > gain:
            break
        length, gain = trial, decrease
    value_along(descent, length)
    descent.progress += gain
    return restart_history(descent)


cdef double value_along(Descent descent, double length) except? -1 nogil:
    """Move so many sweeps on. Returns the model's value there, plus the penalty's change."""
    swept, coef = descent.anderson.last_point(), descent.model.coef
    for c in range(descent.model.size):
        coef[c] = swept[c] + length * (swept[c] - descent.before[c])
    descent.penalty.project_orthant(swept, coef)
    renew_cache(descent)
    return descent.model.value() + descent.penalty.change(swept, coef)
