"""Cyclic coordinate descent, with a Newton step or Anderson extrapolation between sweeps."""

from libc.math cimport INFINITY, fabs, log
from libc.string cimport memset

from riata._design.columns cimport Columns, column
from riata._engine.quadratic.hessian cimport ColumnHessian, Hessian
from riata._kernels.memory cimport copy, item_at, reserve
from riata._engine.methods.newton cimport Newton
from riata._kernels.simd cimport SWEEP_LANES, kernels
from riata._engine.quadratic.quadratic cimport is_near_enough, update_images
from riata._penalties.restricted cimport minimiser, term_change

cdef enum:
    SMALL_FACE = 192  # up to here, a fit ends with a Newton step

cdef double AWAKE_SHARE = 0.95  # of its L1 weight, that a zero's score needs to be swept again
cdef double MARGIN = 10  # on the estimate of the remaining error
# A feature that enters may be the near twin of another, which the rate has had no time to show.
cdef double ENTRY_MARGIN = 20
cdef double NEWTON_HANDICAP = 2.5  # the count of sweeps left is a cautious one
cdef double SLOWEST_RATE = 0.9999


cdef class Descent(Subproblem):
    def __init__(self, *args):
        Subproblem.__init__(self, *args)
        self.anderson, self.rate = Anderson(), 0.7
        self.newtons = tuple([Newton(k) for k in range(self.outputs)])

    cdef int resize(self, Py_ssize_t size) except -1 nogil:
        reserve(self, &self.awake, size)
        reserve(self, &self.before, size)
        return Subproblem.resize(self, size)

    cdef int forget_curvature(self) except -1 nogil:
        for k in range(self.outputs):
            (<Newton>item_at(self.newtons, k)).factor.size = 0
        return Subproblem.forget_curvature(self)

    cdef int begin(self) except -1 nogil:
        Subproblem.begin(self)
        self.work = 0
        return restart_history(self)

    cdef int resume(self) except -1 nogil:
        memset(self.awake, True, self.size)
        return Subproblem.resume(self)

    cdef int sweep(self) except -1 nogil:
        """Minimise over each coordinate that is awake, in turn."""
        return sweep_coordinates(self, <Hessian>self.form)

    cdef int iterate(self) except -1 nogil:
        if not self.swept:
            start_sweep(self)
            self.sweep()
        self.swept = self.has_scores = self.is_exact = False
        self.image_age += 1
        sweep_cost = (<Hessian>self.form).sweep_cost(self.n_moved)
        if self.form == <void*>self.columns:
            sweep_cost *= self.column_share
        self.work += sweep_cost
        sweeps_left = estimate_remaining(self)
        if self.weigh_gram(self.n_moved, 1.5, min(sweeps_left / 3, 1.5 * self.work / sweep_cost)):
            take_new_form(self)
        elif newton_pays(self, sweeps_left * sweep_cost):
            finish_with_newton(self)
        elif not (self.settled or (self.is_rough and self.n_iter + 1 == self.max_iter)):
            extrapolate(self, <Hessian>self.form)
        return 0

    cdef double plan_newton(self) except -1 nogil:
        """The cost of a Newton step. Sets `face_size`."""
        cdef double cost = 0
        self.face_size = 0
        for k in range(self.outputs):
            cost += (<Newton>item_at(self.newtons, k)).plan(self, <Hessian>self.form)
            self.face_size = max(self.face_size, (<Newton>item_at(self.newtons, k)).face_size)
        return cost

    cdef double newton_step(self) except -1 nogil:
        cdef double decrease = 0
        for k in range(self.outputs):
            decrease += (<Newton>item_at(self.newtons, k)).step(self, <Hessian>self.form)
        return decrease

    cdef bint can_be_exact(self) noexcept nogil:
        return self.face_size <= SMALL_FACE

    cdef double factored_degrees(self) except -2 nogil:
        cdef double total = 0
        cdef bint is_large
        if not self.is_exact:
            is_large = self.face_size > 2 * SMALL_FACE
            if is_large or self.plan_newton() == INFINITY or self.face_size > SMALL_FACE:
                return -1
            for k in range(self.outputs):
                (<Newton>item_at(self.newtons, k)).update_factor(self, <Hessian>self.form)
        elif self.terms.has_l2 and self.face_size > SMALL_FACE:
            return -1
        for k in range(self.outputs):
            total += (<Newton>item_at(self.newtons, k)).factor.trace(
                <Hessian>self.form, self.terms.l2
            )
        return total


cdef inline double update(
    Descent descent, Py_ssize_t c, double curvature, double product,
) noexcept nogil:
    """Minimise over coordinate c, given (H d)_c, and return how far it moved:

        w <- clip(soft_threshold(score + curvature w, l1) / (curvature + l2), lower, upper)
    """
    old, score = descent.coef[c], descent.slope[c] - product
    new = minimiser(descent.terms, c, curvature, score + curvature * old)
    descent.awake[c] = new != 0 or fabs(score) > AWAKE_SHARE * descent.terms.l1[c]
    move = new - old
    if move != 0:
        descent.coef[c] = new
        decrease = move * (score - curvature * move / 2) - term_change(descent.terms, c, old, new)
        descent.decrease += decrease
        descent.entry_decrease += decrease if old == 0 else 0
        descent.n_moved += 1
        descent.n_flipped += (old == 0) != (new == 0)
    return move


cdef void start_sweep(Descent descent) noexcept nogil:
    copy(descent.size, descent.coef, descent.before)
    descent.decrease = descent.entry_decrease = 0
    descent.n_moved = descent.n_flipped = 0


cdef int sweep_coordinates(Descent descent, Hessian hessian) except -1 nogil:
    for slot in range(hessian.size):
        if slot % 256 == 255:
            descent.batch.runner.poll()
        for k in range(descent.outputs):
            c = slot * descent.outputs + k
            if descent.awake[c]:
                move = update(descent, c, hessian.diagonal[c], hessian.product(slot, k))
                if move != 0:
                    hessian.add(slot, k, move)
    return 0


cdef class Lanes(Workspace):
    """Sweeps several problems on the same sparse columns with one walk over each column."""

    cdef int sweep(self, void** subproblems, Py_ssize_t count) except -1 nogil:
        """Do the next iteration's sweep for those in the column form, if there are several."""
        cdef void* lanes[SWEEP_LANES]
        cdef Py_ssize_t width = 0
        for sub in subproblems[:count]:
            if (<Descent>sub).form == <void*>(<Descent>sub).columns:
                lanes[width], width = sub, width + 1
        if width < 2:
            return 0
        n = (<Descent>lanes[0]).columns.n_rows
        reserve(self, &self.state, 2 * SWEEP_LANES * n)
        interleave(lanes, width, n, self.state)
        for slot in range((<Descent>lanes[0]).size):
            if slot % 256 == 255:
                (<Descent>lanes[0]).batch.runner.poll()
            sweep_column(lanes, width, slot, self.state)
        for lane in range(width):
            image = (<Descent>lanes[lane]).columns.image
            for i in range(n):
                image[i] = self.state[2 * SWEEP_LANES * i + lane]
        return 0


cdef void interleave(void** lanes, Py_ssize_t width, Py_ssize_t n, double* state) noexcept nogil:
    cdef const double* sources[2 * SWEEP_LANES]
    for lane in range(SWEEP_LANES):  # a spare lane repeats the last, and never moves
        sources[lane] = (<Descent>lanes[min(lane, width - 1)]).columns.image
        sources[SWEEP_LANES + lane] = (<Descent>lanes[min(lane, width - 1)]).columns.weights
    for i in range(n):
        for k in range(2 * SWEEP_LANES):
            state[2 * SWEEP_LANES * i + k] = sources[k][i]
    for lane in range(width):
        start_sweep(<Descent>lanes[lane])
        (<Descent>lanes[lane]).swept = True


cdef void sweep_column(
    void** lanes, Py_ssize_t width, Py_ssize_t slot, double* state,
) noexcept nogil:
    cdef double products[SWEEP_LANES]
    cdef double moves[SWEEP_LANES]
    cdef bint awake = False, moved = False
    for lane in range(width):
        awake |= (<Descent>lanes[lane]).awake[slot]
    if not awake:
        return
    x = column((<Descent>lanes[0]).columns.working_set.columns, slot)
    if not x.index:
        columns = <void*>(<Descent>lanes[0]).columns.working_set.columns
        x.index = (<Columns>columns).rows + (<Columns>columns).start[slot]
    kernels.lanes_dot(x, state, products)
    for lane in range(SWEEP_LANES):
        moves[lane] = 0
        if lane < width:
            moves[lane] = update_lane(
                <Descent>lanes[lane], (<Descent>lanes[lane]).columns, slot, products[lane]
            )
        moved |= moves[lane] != 0
    if moved:
        kernels.lanes_axpy(x, moves, state)


cdef inline double update_lane(
    Descent descent, ColumnHessian hessian, Py_ssize_t slot, double uncentred,
) noexcept nogil:
    shift, mean = hessian.image + hessian.n_rows, hessian.means[slot]
    product = uncentred - mean * hessian.totals[0] * shift[0]
    move = update(descent, slot, hessian.diagonal[slot], product)
    shift[0] += move * mean
    return move


cdef int restart_history(Descent descent) except -1 nogil:
    descent.last_decrease = 0
    image_size = (<Hessian>descent.form).stride * descent.outputs
    return descent.anderson.restart(descent.size, image_size)


cdef double estimate_remaining(Descent descent) noexcept nogil:
    """Sum the sweeps' decreases as a geometric series, and return how many more are needed."""
    decrease = max(descent.decrease, 0.0)
    if descent.last_decrease > 0:  # quick to believe in slow convergence, slow to forget it
        rate = min(decrease / descent.last_decrease, (1 + descent.rate) / 2, SLOWEST_RATE)
        descent.rate = max(rate, 0.7 * descent.rate + 0.3 * rate)
    descent.last_decrease = decrease
    descent.progress += decrease
    foreseen = decrease + ENTRY_MARGIN * descent.entry_decrease
    descent.remaining = MARGIN * foreseen / (1 - descent.rate)
    descent.settled = is_near_enough(descent)
    if descent.settled:
        return 0
    goal = max(descent.goal, descent.goal_share * descent.progress, 1e-30 * descent.remaining)
    return 1 + log(goal / descent.remaining) / log(descent.rate)


cdef bint newton_pays(Descent descent, double work_left) except -1 nogil:
    work_saved = descent.work + min(work_left, 30 * descent.work)
    descent.face_size = moved = descent.n_moved // descent.outputs
    cdef bint is_dear = work_saved < NEWTON_HANDICAP * moved * moved  # even with a factor at hand
    if moved > 2 * SMALL_FACE if descent.settled else is_dear:
        return False  # not worth the time to plan
    cost = descent.plan_newton()
    if descent.settled:
        return descent.can_be_exact() and not (descent.is_rough and cost > descent.work)
    # A coordinate that flipped in the last sweep is a sign of one that the step will drop.
    cost += <double>descent.n_flipped * descent.face_size * descent.face_size
    return NEWTON_HANDICAP * cost < work_saved


cdef int take_new_form(Descent descent) except -1 nogil:
    this = <void*>descent
    update_images(&this, 1)
    return restart_history(descent)


cdef int finish_with_newton(Descent descent) except -1 nogil:
    # From columns, the factor's entries come one at a time, which can cost more than all at once.
    if descent.form == <void*>descent.columns:
        cost = descent.plan_newton()
        descent.gram_credit += cost
        if descent.weigh_gram(0, 0, 0):
            take_new_form(descent)
            descent.plan_newton()
    decrease = descent.newton_step()
    # What the step gained, the sweeps would have needed this rate to gain.
    if decrease > 0 and descent.decrease > 0:
        descent.rate = min(max(decrease / (decrease + descent.decrease), 0.5), SLOWEST_RATE)
    descent.progress += decrease
    descent.remaining = MARGIN * (max(descent.decrease, 0.0) + decrease)
    descent.settled = descent.is_exact = True
    descent.work = 0
    return restart_history(descent)


cdef void extrapolate(Descent descent, Hessian hessian) noexcept nogil:
    """Move to the Anderson point, kept on the sweep's face, if the objective is lower there."""
    model = descent.model_change()
    if not descent.anderson.extrapolate(descent.before, hessian.norms, descent.coef, hessian.image):
        return
    swept, unconfined = descent.anderson.last_point(), descent.before
    copy(descent.size, descent.coef, unconfined)
    descent.terms.confine(swept, descent.coef)
    for c in range(descent.size):
        move = descent.coef[c] - unconfined[c]
        if move != 0:
            hessian.add(c // descent.outputs, c % descent.outputs, move)
    decrease = model - descent.model_change() - descent.terms.change(swept, descent.coef)
    if decrease > -1e-15 * fabs(model):
        descent.progress += max(decrease, 0.0)
    else:
        descent.anderson.retreat(descent.coef, hessian.image)
