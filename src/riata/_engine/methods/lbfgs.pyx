"""Preconditioned L-BFGS (Liu and Nocedal, 1989), with the intercepts eliminated.

An iteration is one product with X and one with X'. Given X d, a line search costs no pass, so it is
nearly exact. On the squared loss that makes the method conjugate gradients (Nazareth, 1979).

The penalty is ridge if it `is_separable`. Any other smooth one has a curvature that changes with
the point. That part of the Hessian is known, so it is renewed in the pairs after each step.
"""

from libc.math cimport INFINITY, fabs, isfinite, log

from riata._engine.methods.method cimport Budget
from riata._engine.methods.preconditioner cimport Preconditioner
from riata._engine.methods.row_method cimport RowMethod
from riata._engine.predictor cimport add_intercepts
from riata._kernels.memory cimport clear, copy, reserve
from riata._kernels.simd cimport axpy, dot
from riata._penalties.elastic_net cimport ElasticNet

cdef enum:
    MOST_PAIRS = 12
    MOST_TRIALS = 40  # of a line search
    CHEAP_FACTOR = 10  # iterations, which is about what estimating the degrees of freedom costs
    ROW_COST = 25     # of the work on one row and output, in the time to read an entry of X

cdef double FACTORED_RATE = 0.1  # that a new factor is expected to bring
cdef double LEAST_UPDATE = 1e-11  # the gain, as a share of the loss, that is far above rounding


cdef struct Parabola:  # a step of length t changes the penalty by t (slope + t curvature / 2)
    double slope, curvature


cdef struct Rise:  # of the penalty over a step, and its slope at the end
    double change, slope


cdef class Lbfgs(RowMethod):
    cdef Preconditioner preconditioner
    cdef Py_ssize_t memory, n_pairs
    cdef double* pairs      # `memory` steps, each followed by the fall of `gradient` along it
    cdef double overlaps[MOST_PAIRS]
    cdef double* gradient   # minus that of the objective
    cdef double* direction
    cdef double* change     # of eta along the direction
    cdef double* start      # eta before the line search
    cdef double* shifts     # of the intercepts along the direction
    cdef double cost        # of an iteration
    cdef double stale_work  # since the preconditioner was last sampled
    cdef double decrease    # of the objective in the last iteration
    cdef double imbalance   # twice what the intercepts alone have left to gain
    cdef bint has_scores
    cdef bint is_updated    # the last step moved eta and the dual point, but evaluated no loss

    def __init__(self, model, penalty, predictor, patience, is_watched):
        RowMethod.__init__(self, model, penalty, predictor, patience, is_watched)
        self.preconditioner = Preconditioner(predictor, penalty)

    cdef int resize(self, Py_ssize_t size) except -1 nogil:
        q, length = self.penalty.outputs, self.predictor.length
        self.cost = 2 * self.model.working_set.design.entries * (0.6 + 0.4 * q) + ROW_COST * length
        # The recursion reads each pair twice, and should stay a small part of the cost.
        self.memory = <Py_ssize_t>min(max(self.cost / (16 * size), 1.0), <double>MOST_PAIRS)
        reserve(self, &self.pairs, 2 * size * self.memory)
        reserve(self, &self.gradient, size)
        reserve(self, &self.direction, size)
        reserve(self, &self.change, length)
        reserve(self, &self.start, length)
        reserve(self, &self.shifts, 2 * q)
        return RowMethod.resize(self, size)

    cdef int restart(self, bint has_scores) except -1 nogil:
        self.n_pairs, self.has_scores, self.decrease = 0, has_scores, 0
        return RowMethod.restart(self, has_scores)

    cdef int begin(self) except -1 nogil:
        """The scores at the last solution are known, so a new alpha starts with no pass."""
        RowMethod.begin(self)
        if not self.has_scores:
            find_scores(self)
        if self.penalty.is_separable:
            self.preconditioner.measure()
            if self.last_alpha > 0:
                repenalise_pairs(self)
        else:
            self.n_pairs = 0
            renew_curvature(self)
        if self.preconditioner.is_factored and self.last_alpha != self.penalty.alpha:
            self.preconditioner.factorise()
        self.last_alpha, self.remaining = self.penalty.alpha, find_gradient(self)
        return 0

    cdef int resume(self, Budget budget) except -1 nogil:
        RowMethod.resume(self, budget)
        self.settled = self.progress == 0 and self.remaining <= budget.error
        return 0

    cdef int iterate(self) except -1 nogil:
        size, coef = self.penalty.size, self.model.coef
        find_direction(self)
        updates = can_update(self)
        if not updates:
            self.finish()
        self.is_updated = updates
        length = step_on_parabola(self) if self.is_updated else search_line(self)
        if length == 0:  # if the next search fails too, with no pairs, rounding is to blame
            self.settled, self.n_pairs = self.n_pairs == 0, 0
            if self.settled:
                self.remaining = 0
            return self.check_patience()
        step, l2 = pair(self, self.n_pairs), self.penalty.l2
        for c in range(size):
            step[c], step[size + c] = length * self.direction[c], self.scores[c]
            coef[c] += step[c]
        if self.is_updated:
            self.predictor.scan(self.predictor.dual, NULL, self.scores)
        else:
            find_scores(self)
        for c in range(size):
            fall = step[size + c] - self.scores[c] + l2[c] * step[c]
            step[size + c] = fall if self.preconditioner.inverse[c] > 0 else 0
        self.overlaps[self.n_pairs % self.memory] = dot(size, step, step + size)
        self.n_pairs += 1
        if not self.penalty.is_separable:
            renew_curvature(self)
            if self.preconditioner.is_factored and self.preconditioner.refactor_cost() < self.cost:
                self.preconditioner.factorise()
        self.note(find_gradient(self))
        if not self.settled:
            improve_preconditioner(self)
        return self.check_patience()

    cdef double factored_degrees(self) except -2 nogil:
        if self.predictor.family.is_multiclass:  # the factors leave out how the classes interact
            return -1
        if self.preconditioner.features:  # and those of sparse rows leave out the rare features
            return -1
        cdef bint is_cheap = self.preconditioner.factor_cost() < CHEAP_FACTOR * self.cost
        if not (is_cheap or self.preconditioner.is_factored):
            return -1
        return self.preconditioner.trace()

    cdef int finish(self) except -1 nogil:
        if self.is_updated:
            self.predictor.evaluate()
        self.is_updated = False
        return 0


cdef inline double* pair(Lbfgs method, Py_ssize_t number) noexcept nogil:
    return method.pairs + 2 * method.penalty.size * (number % method.memory)


cdef int find_scores(Lbfgs method) except -1 nogil:
    method.predictor.balance(method.intercepts, max(method.decrease, 1e-6 * method.predictor.value))
    method.has_scores, q = True, method.penalty.outputs
    method.imbalance = dot(q, method.predictor.sums, method.predictor.imbalance)
    return method.predictor.scan(method.predictor.dual, NULL, method.scores)


cdef double find_gradient(Lbfgs method) noexcept nogil:
    """Returns the duality gap, sum(gradient^2 / l2) / 2, or an estimate where l2 is 0."""
    cdef double total = 0
    coef, l2, inverse = method.model.coef, method.penalty.l2, method.preconditioner.inverse
    cdef bint is_ridge = method.penalty.is_separable
    if not is_ridge:
        method.penalty.nearest_subgradient(coef, method.scores, NULL, 0, method.gradient)
    for c in range(method.penalty.size):
        slope = l2[c] * coef[c] if is_ridge else method.gradient[c]
        method.gradient[c] = method.scores[c] - slope if inverse[c] > 0 else 0
        method.direction[c] = method.gradient[c] / (l2[c] if l2[c] > 0 else 0.01 / inverse[c])
    total = dot(method.penalty.size, method.gradient, method.direction) / 2
    return total + method.imbalance


cdef void repenalise_pairs(Lbfgs method) noexcept nogil:
    """Make the pairs those that the new alpha would have given."""
    share = 1 - method.last_alpha / method.penalty.alpha
    if not isfinite(share):
        method.n_pairs = 0
    bend_pairs(method, share, method.penalty.l2)


cdef int renew_curvature(Lbfgs method) except -1 nogil:
    """For a penalty that is no parabola."""
    size, fall = method.penalty.size, method.direction
    copy(size, method.penalty.l2, fall)
    (<ElasticNet>method.penalty).fit_parabolas(method.model.coef, method.scores)
    axpy(size, -1, method.penalty.l2, fall)
    bend_pairs(method, -1, fall)
    return method.preconditioner.measure()


cdef void bend_pairs(Lbfgs method, double share, const double* diagonal) noexcept nogil:
    """Add a share of a diagonal matrix to the Hessian that the pairs have seen."""
    size = method.penalty.size
    for number in range(max(method.n_pairs - method.memory, 0), method.n_pairs):
        step = pair(method, number)
        for c in range(size):
            step[size + c] += share * diagonal[c] * step[c]
        method.overlaps[number % method.memory] = dot(size, step, step + size)


cdef void find_direction(Lbfgs method) noexcept nogil:
    """The two-loop recursion (Nocedal, 1980)."""
    cdef double shares[MOST_PAIRS]
    size, direction = method.penalty.size, method.direction
    first = max(method.n_pairs - method.memory, 0)
    copy(size, method.gradient, direction)
    for number in reversed(range(first, method.n_pairs)):
        step, overlap = pair(method, number), method.overlaps[number % method.memory]
        shares[number - first] = dot(size, step, direction) / overlap if overlap > 0 else 0
        axpy(size, -shares[number - first], step + size, direction)
    method.preconditioner.apply(direction)
    if method.predictor.family.is_multiclass:
        remove_means(method.penalty.n_features, method.penalty.outputs, direction)
    for number in range(first, method.n_pairs):
        step, overlap = pair(method, number), method.overlaps[number % method.memory]
        if overlap > 0:
            share = shares[number - first] - dot(size, step + size, direction) / overlap
            axpy(size, share, step, direction)


cdef void remove_means(Py_ssize_t count, Py_ssize_t q, double* vector) noexcept nogil:
    """A number added to all classes of a feature leaves the loss alone, and raises the penalty."""
    for j in range(count):
        mean = 0.0
        for k in range(q):
            mean += vector[j * q + k]
        for k in range(q):
            vector[j * q + k] -= mean * (1.0 / q)


cdef double loss_curvature(Lbfgs method) except? -1 nogil:
    """Find the `change` of eta, with the `shifts` that make its curvature least. Returns that."""
    rows, q = method.predictor.rows, method.penalty.outputs
    curved, sums = method.start, method.shifts + q
    method.predictor.multiply(NULL, method.direction, method.change)
    curvature = curve_change(method, curved)
    clear(2 * q, method.shifts)
    if method.model.working_set.moments.centred:
        method.predictor.scan(curved, sums, NULL)
        copy(q, sums, method.shifts)
        method.predictor.family.intercept_step(rows, method.shifts, method.predictor.scratch)
        add_intercepts(rows, method.shifts, -1, method.change)
    centred = curvature - dot(q, sums, method.shifts)
    # A column with a large mean makes those two terms cancel.
    return centred if centred > 1e-9 * curvature else curve_change(method, curved)


cdef double curve_change(Lbfgs method, double* out) noexcept nogil:
    """Multiply `change` by the loss's Hessian, and return the curvature along it."""
    copy(method.predictor.length, method.change, out)
    method.predictor.family.curve(method.predictor.rows, out)
    return dot(method.predictor.length, method.change, out)


cdef Parabola penalty_parabola(Lbfgs method) noexcept nogil:
    size, bent = method.penalty.size, pair(method, method.n_pairs)  # which is about to be replaced
    for c in range(size):
        bent[c] = method.penalty.l2[c] * method.direction[c]
    return Parabola(dot(size, bent, method.model.coef), dot(size, bent, method.direction))


cdef Rise penalty_rise(Lbfgs method, Parabola parabola, double t) noexcept nogil:
    if method.penalty.is_separable:
        slope = parabola.slope + t * parabola.curvature
        return Rise(t * (parabola.slope + slope) / 2, slope)
    size, point = method.penalty.size, pair(method, method.n_pairs)
    for c in range(size):
        point[c] = method.model.coef[c] + t * method.direction[c]
    method.penalty.nearest_subgradient(point, method.scores, NULL, 0, point + size)
    change = method.penalty.change(method.model.coef, point)
    return Rise(change, dot(size, point + size, method.direction))


cdef bint can_update(Lbfgs method) noexcept nogil:
    """Whether the objective is a parabola, and errors that build up over steps cannot matter."""
    least = LEAST_UPDATE * method.predictor.value
    cdef bint is_parabola = method.predictor.family.is_quadratic and method.penalty.is_separable
    return is_parabola and method.imbalance <= least < method.decrease


cdef double step_on_parabola(Lbfgs method) except -1 nogil:
    """`search_line` and the new dual point, with a third of the passes over vectors of rows."""
    rows, q, length = method.predictor.rows, method.penalty.outputs, method.predictor.length
    n, curved = rows.count, method.start
    method.predictor.multiply(NULL, method.direction, method.change)
    for k in range(q):
        change = method.change + k * n
        shift = dot(n, rows.weights, change) if method.model.working_set.moments.centred else 0
        method.shifts[k] = shift
        for i in range(n):
            change[i] -= shift
            curved[k * n + i] = rows.weights[i] * change[i]
    slope = dot(method.penalty.size, method.gradient, method.direction)
    curvature, penalty = dot(length, method.change, curved), penalty_parabola(method)
    t = slope / (curvature + penalty.curvature)
    if not 0 < t < INFINITY:
        method.decrease = 0
        return 0
    axpy(length, t, method.change, rows.eta)
    axpy(length, -t, curved, method.predictor.dual)
    axpy(q, -t, method.shifts, method.intercepts)
    fall = t * (slope + penalty.slope - t * curvature / 2)
    method.predictor.value = max(method.predictor.value - fall, 0.0)
    method.progress += t * slope / 2
    # Centring a column with a large mean leaves the dual point unbalanced, which a search repairs.
    cdef bint is_tame = dot(q, method.shifts, method.shifts) <= 1e4 * curvature
    method.decrease = t * slope / 2 if is_tame else 0
    return t


cdef double search_line(Lbfgs method) except -1 nogil:
    """Move eta and the intercepts by Newton's length, refined by secants. 0 if none gains."""
    cdef double low = 0, high = INFINITY
    cdef bint has_gained, balances, is_flat
    rows, length, q = method.predictor.rows, method.predictor.length, method.penalty.outputs
    first_slope = dot(method.penalty.size, method.gradient, method.direction)
    penalty = penalty_parabola(method)
    curvature = loss_curvature(method) + penalty.curvature
    if not first_slope > 0:
        return 0
    t = first_slope / max(curvature, 1e-6 * first_slope)
    before, low_slope = method.predictor.value, first_slope
    copy(length, rows.eta, method.start)
    # Where rows are long, another evaluation of the loss costs little beside an iteration.
    flat = 0.1 if method.cost > 5 * ROW_COST * length else 0.4
    for trial in range(MOST_TRIALS):
        method.model.batch.runner.poll()
        balances = trial < 6  # the intercepts' own step may be what fails
        rise = penalty_rise(method, penalty, t)
        gain = before - move_eta(method, t, balances) - rise.change
        slope = dot(length, rows.residual, method.change) - rise.slope
        has_gained = gain >= 1e-4 * t * first_slope - 1e-14 * before
        is_flat = fabs(slope) <= flat * first_slope or (trial > 1 and slope > -first_slope)
        if has_gained and is_flat:
            axpy(q, -t, method.shifts, method.intercepts)
            axpy(q, balances, method.predictor.imbalance, method.intercepts)
            method.decrease, method.progress = gain, method.progress + max(gain, 1e-300)
            return t
        secant = low + (t - low) * low_slope / (low_slope - slope)
        if has_gained and slope > 0:
            low, low_slope = t, slope
            t = min(secant if secant > t else INFINITY, 4 * t, (t + high) / 2)
        else:
            high = t
            t = min(max(secant if secant < t else 0, low + (t - low) / 10), low + (t - low) * 0.9)
    move_eta(method, 0, False)
    return 0


cdef double move_eta(Lbfgs method, double t, bint balances) except? -1 nogil:
    """Evaluate the loss along the line. The intercepts may also take their own step."""
    rows = method.predictor.rows
    for at in range(method.predictor.length):
        rows.eta[at] = method.start[at] + t * method.change[at]
    if balances:
        add_intercepts(rows, method.predictor.imbalance, 1, rows.eta)
    method.predictor.evaluate()
    return method.predictor.value


cdef int improve_preconditioner(Lbfgs method) except -1 nogil:
    """Sample the Hessian if the iterations that it should save cost more than it does.

    The saving is trusted only so far as the work since the last sample bears it out.
    """
    method.stale_work += method.cost
    left = method.iterations_left()
    saved = left * (1 - log(min(method.rate, 0.95)) / log(FACTORED_RATE)) * method.cost
    trust = 1.5 if method.preconditioner.is_factored else 4
    if method.preconditioner.is_factored:
        if method.preconditioner.width < method.penalty.n_features:
            return 0  # what is still slow lies outside the block, and a restart loses the pairs
    saved = min(saved, trust * method.stale_work)
    if method.n_iter and saved > method.preconditioner.factor_cost():
        method.preconditioner.sample()
        method.stale_work, method.n_pairs, method.rate = 0, 0, FACTORED_RATE
    return 0
