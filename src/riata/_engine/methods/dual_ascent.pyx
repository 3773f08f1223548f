"""Stochastic dual coordinate ascent (Shalev-Shwartz and Zhang, 2013), on rows read in place.

Each row has a dual value u, and w = X' (weights u) / l2. An epoch visits the rows in a seeded
random order, and makes each u the best that the others allow: see `Family.solve_row`.

The intercept is the coefficient of a constant column, whose penalty is centred on its value at the
end of the last epoch. That is the method of multipliers for sum(weights u) = 0 (Hestenes, 1969).
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from riata._design.moments cimport Moments
from riata._design.reader cimport RowReader
from riata._engine.methods.row_method cimport RowMethod
from riata._engine.problem.projection cimport random_number
from riata._families.family cimport DualRow
from riata._kernels.memory cimport clear, copy, extend, pieces, prefetch, reserve
from riata._kernels.simd cimport Line, Lines, axpy, dot, kernels, line_axpy, line_dot
from riata._kernels.summation cimport total_of

cdef enum:
    PANEL = 8  # outputs that lie side by side, so that one walk over a row serves them all
    MOST_PASSES = 200  # over the rows that are revisited

cdef double INTERCEPT_SHARE = 0.05  # its column's square, over the mean square of a row
cdef double LAGGING = 6  # times the mean gap of a row, past which it is revisited
cdef double REVISITS = 0.5  # for each visit of an epoch


cdef class DualAscent(RowMethod):
    cdef RowReader reader
    cdef Py_ssize_t width, n_panels, n_epochs, n_visited
    cdef double* panels     # w, as panels x features x `width`; for one output, the model's `coef`
    cdef double* inverse    # by feature: alpha / l2, or 0 for one that is held; NULL if all are 1
    cdef double* squares    # by row: the sum of inverse * x^2
    cdef double* state      # by row: y, and the `DualRow`'s three vectors
    cdef double* scaled     # a row times `inverse`
    cdef double* local      # vectors with an entry for each output
    cdef double* totals     # of weights * u
    cdef int32_t* order
    cdef double mean_square       # of a row
    cdef double curvature         # a typical row's
    cdef double intercept_square  # of the constant column's entries
    cdef double* gaps       # by row: its share of the gap, before its last visit
    cdef bint has_kinks

    def __init__(self, model, penalty, predictor, patience, is_watched):
        RowMethod.__init__(self, model, penalty, predictor, patience, is_watched)
        self.reader, q = RowReader(self.model.working_set.design.by_rows()), self.penalty.outputs
        self.width = 1 if q == 1 else 4 if q <= 4 else PANEL
        self.n_panels, self.has_kinks = pieces(q, self.width), not self.predictor.family.is_smooth

    cdef int restart(self, bint has_scores) except -1 nogil:
        """From u = 0. The dual of a caller's start would lie further from the answer."""
        n, p, q = self.predictor.rows.count, self.penalty.n_features, self.penalty.outputs
        if q == 1:
            self.panels = self.model.coef
            clear(p, self.panels)
        else:
            extend(self, &self.panels, 0, self.n_panels * self.width * p)
        extend(self, &self.state, 0, 4 * q * n)
        extend(self, &self.totals, 0, q)
        extend(self, &self.local, 0, 4 * self.n_panels * self.width)
        reserve(self, &self.order, n)
        reserve(self, &self.gaps, n)
        self.n_visited = self.n_epochs = 0
        for i in range(n):
            for k in range(q):
                self.state[4 * q * i + k] = self.predictor.rows.target[k * n + i]
            self.order[self.n_visited] = i
            self.n_visited += self.predictor.rows.weights[i] > 0
        measure_rows(self)
        return RowMethod.restart(self, has_scores)

    cdef int begin(self) except -1 nogil:
        if self.last_alpha > 0:
            rescale(self, self.last_alpha / self.penalty.alpha)
        self.last_alpha = self.penalty.alpha
        # Under a strong penalty, a shorter column would leave the intercept unable to move.
        least = min(self.penalty.alpha / self.curvature, 1e150)
        self.intercept_square = max(INTERCEPT_SHARE * self.mean_square, least)
        self.intercept_square *= self.model.working_set.moments.centred
        return RowMethod.begin(self)

    cdef int iterate(self) except -1 nogil:
        shuffle(self.n_visited, self.order, self.n_epochs)
        q, length = self.penalty.outputs, self.intercept_square / self.penalty.alpha
        # The multiplier waits while the rows fail to keep up with it.
        if self.rate < 1 or self.remaining < length * dot(q, self.totals, self.totals):
            axpy(q, length, self.totals, self.intercepts)
        gap = visit_each(self, self.n_visited)
        self.n_epochs += 1
        if self.has_kinks and self.n_epochs > 2:
            revisit(self, gap)
        self.note(gap)
        # Each row's gap is from before its step, and so about an epoch old.
        self.settled |= self.n_iter > 0 and gap * min(self.rate, 1.0) <= self.budget.error
        return self.check_patience()

    cdef int finish(self) except -1 nogil:
        n, p, q = self.predictor.rows.count, self.penalty.n_features, self.penalty.outputs
        if q > 1:
            for k in range(q):
                panel = self.panels + k // self.width * self.width * p + k % self.width
                for j in range(p):
                    self.model.coef[j * q + k] = panel[j * self.width]
        self.predictor.move_to(self.intercepts, self.model.coef)
        if self.n_epochs:
            for k in range(q):
                for i in range(n):
                    u = self.state[4 * q * i + 2 * q + k]
                    self.predictor.dual[k * n + i] = self.predictor.rows.weights[i] * u
            balance_dual(self)
        else:
            self.predictor.balance(self.intercepts, self.predictor.value)
        return self.predictor.scan(self.predictor.dual, NULL, self.scores)

    cdef double factored_degrees(self) except -2 nogil:
        """For a loss with a kink, the rows on it (Li and Zhu, 2008), less the intercept."""
        cdef Py_ssize_t count = 0, q = self.penalty.outputs
        if not self.has_kinks:
            return -1
        for i in range(self.predictor.rows.count):
            for k in range(q):
                y, u = self.state[4 * q * i + k], self.state[4 * q * i + 2 * q + k]
                domain = self.predictor.family.dual_domain(y)
                count += self.predictor.rows.weights[i] > 0 and domain.low < u < domain.high
        count -= q * self.model.working_set.moments.centred
        return min(max(count, 0), self.penalty.size)


cdef int balance_dual(DualAscent method) except -1 nogil:
    """Make each output's dual values sum to zero. Shrinking the larger side keeps them feasible."""
    n = method.predictor.rows.count
    if method.predictor.family.is_multiclass:  # a row's values must move together
        return method.predictor.project(method.predictor.dual)
    if method.model.working_set.moments.centred:
        for k in range(method.penalty.outputs):
            dual, side = method.predictor.dual + k * n, 0.0
            total = total_of(n, dual)
            for i in range(n):
                side += dual[i] if dual[i] * total > 0 else 0
            for i in range(n):
                dual[i] *= 1 - total / side if dual[i] * total > 0 else 1
    return 0


cdef int measure_rows(DualAscent method) except -1 nogil:
    """Find `inverse`. Each row's square is found when it is first visited."""
    cdef double total = 0
    cdef bint is_uniform = True
    p, moments = method.penalty.n_features, <void*>method.model.working_set.moments
    means, deviations = (<Moments>moments).mean, (<Moments>moments).deviation
    reserve(method, &method.squares, method.predictor.rows.count)
    for j in range(p):
        inverse, square = inverse_of(method, j), means[j] * means[j] + deviations[j] * deviations[j]
        is_uniform &= inverse == 1 or square == 0
        total += inverse * square
    method.mean_square, method.curvature = total, method.predictor.typical_curvature()
    if method.inverse or not is_uniform:
        reserve(method, &method.inverse, p)
        reserve(method, &method.scaled, method.reader.longest)
        for j in range(p):
            method.inverse[j] = inverse_of(method, j)
    return 0


cdef inline double inverse_of(DualAscent method, Py_ssize_t j) noexcept nogil:
    c = j * method.penalty.outputs
    cdef bint is_held = method.penalty.lower[c] == method.penalty.upper[c]
    is_held |= method.model.working_set.moments.reach[j] == 0
    return 0 if is_held else method.penalty.alpha / method.penalty.l2[c]


cdef void shuffle(Py_ssize_t count, int32_t* order, Py_ssize_t seed) noexcept nogil:
    for i in range(1, count):
        other = <Py_ssize_t>((random_number(seed * count + i) + 1) / 2 * (i + 1))
        order[i], order[other] = order[other], order[i]


cdef double visit_each(DualAscent method, Py_ssize_t count) except? -1 nogil:
    """Visit the first rows of `order`, and return their gap."""
    cdef double gap = 0
    order = method.order
    for place in range(count):
        if place % 256 == 255:
            method.model.batch.runner.poll()
        following, later = order[min(place + 1, count - 1)], order[min(place + 2, count - 1)]
        prefetch(method.state + 4 * method.penalty.outputs * following)
        prefetch(method.squares + following)
        prefetch(method.predictor.rows.weights + following)
        method.gaps[order[place]] = own = visit(method, order[place], following, later)
        gap += own
    return gap


cdef int revisit(DualAscent method, double gap) except -1 nogil:
    """Where the loss has no curvature, a few rows that pull against each other hold most of the
    gap, and take many visits to settle. Those come cheaply, since the rows stay in the cache.
    """
    cdef Py_ssize_t count = 0
    order = method.order
    for place in range(method.n_visited):
        if method.gaps[order[place]] * method.n_visited > LAGGING * gap:
            order[count], order[place] = order[place], order[count]
            count += 1
    n_passes = <Py_ssize_t>min(REVISITS * method.n_visited / max(count, 1), MOST_PASSES)
    for k in range(n_passes):
        shuffle(count, order, method.n_epochs + k)
        visit_each(method, count)
    return 0


cdef double visit(
    DualAscent method, Py_ssize_t i, Py_ssize_t following, Py_ssize_t later,
) noexcept nogil:
    """Update row i's dual values, and return about its share of the gap before.

    The two rows that come after it are fetched meanwhile.
    """
    rows = method.predictor.rows
    n, q, weight = rows.count, rows.outputs, rows.weights[i]
    x, eta, state = method.reader.row(i), method.local, method.state + 4 * q * i
    moves = method.local + method.n_panels * method.width
    if method.width > 1 and not x.index:
        x.index = method.model.working_set.features  # which count from 0
    multiply_row(method, x, eta)
    for k in range(q):
        eta[k] += method.intercepts[k]
        eta[k] += method.predictor.offset[k * n + i] if method.predictor.offset else 0
        moves[k] = state[2 * q + k]
    values = x.value
    if method.inverse:
        for entry in range(x.count):
            j = x.index[entry] if x.index else entry
            method.scaled[entry] = values[entry] * method.inverse[j]
        x.value = method.scaled
    if method.n_epochs == 0:
        method.squares[i] = dot(x.count, values, x.value)
        copy(q, eta, state + q)
    share = weight / method.penalty.alpha
    row = DualRow(q, state, state + q, state + 2 * q, state + 3 * q, method.n_epochs == 0)
    square = method.squares[i] + method.intercept_square
    scratch = moves + method.n_panels * method.width
    gap = method.predictor.family.solve_row(row, eta, share * square, scratch)
    for k in range(q):
        method.totals[k] += weight * (row.u[k] - moves[k])
        moves[k] = share * (row.u[k] - moves[k])
        method.intercepts[k] += method.intercept_square * moves[k]
    if q == 1 and x.index and moves[0] != 0:
        method.reader.add_ahead(x, moves[0], method.panels, following, later)
    else:
        method.reader.prefetch(later)
        add_row(method, x, moves)
    return weight * gap


cdef inline void multiply_row(DualAscent method, Line x, double* out) noexcept nogil:
    cdef int64_t[2] start = [0, x.count]
    if method.width == 1:
        out[0] = line_dot(x, method.panels)
        return
    for panel in range(method.n_panels):
        first = panel * method.width
        kernels.lines_dot(
            Lines(1, &start[0], x.index, x.value, NULL), method.width, False,
            method.panels + first * method.penalty.n_features, out + first,
        )


cdef inline void add_row(DualAscent method, Line x, const double* amounts) noexcept nogil:
    cdef int64_t[2] start = [0, x.count]
    if method.width == 1:
        if amounts[0] != 0:
            line_axpy(x, amounts[0], NULL, method.panels)
        return
    for panel in range(method.n_panels):
        first = panel * method.width
        kernels.lines_scatter(
            Lines(1, &start[0], x.index, x.value, NULL), method.width, False, amounts + first,
            method.panels + first * method.penalty.n_features,
        )


cdef void rescale(DualAscent method, double fall) noexcept nogil:
    """For an alpha that is `fall` times smaller, scale u by the s that suits the dual best.

    With A = sum(l2 w^2) and B = sum(weights u^2 / curvature), about s = (A + B) / (fall A + B).
    """
    cdef double a = 0, b = 0
    n, p, q = method.predictor.rows.count, method.penalty.n_features, method.penalty.outputs
    for c in range(p * q):
        a += fall * method.penalty.l2[c] * method.model.coef[c] * method.model.coef[c]
    for i in range(n):
        u, curvature = method.state + 4 * q * i + 2 * q, method.state + 4 * q * i + 3 * q
        for k in range(q):
            if curvature[k] > 0:
                square = method.predictor.rows.weights[i] * u[k] * u[k]
                b += square / max(curvature[k], fabs(u[k]) / 10)
    s = (a + b) / (fall * a + b) if a > 0 else 1
    for i in range(n):
        for k in range(q):
            method.state[4 * q * i + 2 * q + k] *= s
    for k in range(q):
        method.totals[k] *= s
    for at in range(method.n_panels * method.width * p):
        method.panels[at] *= s * fall
