"""What riata knows about a loss. Nothing outside a loss's own file names it or its formulas.

A loss has infimum 0. Its traits are listed in family.pxd, and a subclass sets them in `__cinit__`.
"""

from libc.math cimport INFINITY, NAN, copysign

from riata._kernels.interface cimport require
from riata._kernels.memory cimport address, copy, pieces
from riata._kernels.simd cimport axpy
from riata._kernels.summation cimport total_of

import numpy as np


cdef class Family:
    # Whether `infer` takes it. Its link must be canonical, and each row one observation.
    gives_intervals = False

    def __init__(self, double parameter=NAN):
        self.parameter = parameter
        cdef bint by_row = <void*>self.at != <void*>Family.at
        cdef bint by_band = <void*>self.evaluate_some != <void*>Family.evaluate_some
        require(self, "at", by_row or by_band or <void*>self.evaluate != <void*>Family.evaluate)
        if by_row:
            require(self, "gap_at", <void*>self.gap_at != <void*>Family.gap_at)
            require(self, "dual_domain", <void*>self.dual_domain != <void*>Family.dual_domain)
        else:
            require(self, "gap", <void*>self.gap != <void*>Family.gap)
            if not self.compares_rows:
                require(self, "solve_row", <void*>self.solve_row != <void*>Family.solve_row)
            require(self, "curve", <void*>self.curve != <void*>Family.curve)
            require(self, "clip_dual", <void*>self.clip_dual != <void*>Family.clip_dual)

    @property
    def name(self):
        return type(self).__module__.rpartition(".")[2]

    @property
    def asymptotes(self):
        """The values of y that the mean only nears, as eta goes to minus and then plus infinity."""
        return (0,) if self.has_log_link else ()

    def check_parameter(self, values):
        """Refuse an array of values for the option `parameter_name`, if any is out of range."""
        raise NotImplementedError

    def estimate_parameter(self, y, eta, weights, double used):
        """From a pilot fit that has `used` coefficients for each row."""
        raise NotImplementedError

    @property
    def is_smooth(self):
        """Whether it has a derivative everywhere. If not, it is a `PiecewiseLinear`."""
        return True

    def with_parameter(self, double parameter):
        return type(self)(parameter)

    def with_weights(self, weights):
        """The loss for one problem, which may keep its state in it."""
        return self

    def check(self, target):
        """Refuse values of y for which the loss is not defined."""

    def typical_curvature(self, double mean):
        """About the second derivative in eta, where a constant predicts this mean of y."""
        return 1.0

    def predict(self, eta, classes):
        """Means or labels, from a linear predictor whose outputs are on the last axis."""
        if self.is_classifier:
            return classes[eta.argmax(axis=-1) if self.is_multiclass else (eta > 0).astype(int)]
        return np.exp(eta) if self.has_log_link else eta

    def probabilities(self, eta):
        """Of each class, on the last axis, which is added if there is one output for two."""
        if not (self.is_classifier and self.is_likelihood):
            raise ValueError(
                f"loss={self.name!r} gives no probabilities: use 'logistic' or 'multinomial'"
            )
        if not self.is_multiclass:
            eta = np.stack([np.zeros_like(eta), eta], axis=-1)
        odds = np.exp(eta - eta.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def with_exposure(self, offset, exposure):
        """The offset, which may be None, plus the logarithm of the exposure."""
        if not self.has_log_link:
            raise ValueError(
                "exposure is for a loss whose mean is exp(eta), such as loss='poisson', "
                f"not loss={self.name!r}"
            )
        if exposure.min() <= 0:
            raise ValueError("exposure must be greater than 0: drop the rows that have none")
        if offset is None:
            return np.log(exposure)
        return (np.atleast_2d(offset.T) + np.log(exposure.T)).T

    def by_row(self, target, eta):
        """Each row's loss, summed over outputs, from two arrays of outputs x rows."""
        return evaluate_arrays(self, target, eta)[0]

    def mean_loss(self, target, eta, weights):
        return float(self.by_row(target, eta) @ weights)

    def residuals(self, target, eta):
        """Minus the loss's derivative in eta. All three arrays are outputs x rows."""
        return evaluate_arrays(self, target, eta)[1]

    # A loss that `compares_rows` defines the next five. Their `etas` are fits x rows.

    @property
    def tie_rules(self):
        """The values of the option `ties`. The first is its default."""
        return ()

    def with_times(self, start, stop, event, strata, ties, weights):
        """The loss of these rows, which holds them. `start` may be None; `strata` count from 0."""
        raise NotImplementedError

    def losses_among(self, rows, weights, etas):
        """Each fit's loss, where some of the rows are compared with each other only."""
        raise NotImplementedError

    def concordances_among(self, rows, weights, etas):
        """The same, for Harrell's C."""
        raise NotImplementedError

    def baseline(self, etas):
        """The stratum and time of each event, in order, and each fit's log hazards at eta = 0."""
        raise NotImplementedError

    cdef Local at(self, double y, double eta) noexcept nogil:
        return Local(NAN, NAN, NAN)

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        """The Fenchel-Young gap loss(eta) + loss*(-u) + u eta, which is 0 if u is the residual."""
        return NAN

    cdef Interval dual_domain(self, double y) noexcept nogil:
        """The u at which the conjugate loss*(-u) is finite. It holds 0."""
        return Interval(NAN, NAN)

    cdef void at_each(
        self, Py_ssize_t count, const double* y, const double* eta, Locals* out,
    ) noexcept nogil:
        """A loss with exponentials or logarithms overrides this, to take them all at once."""
        for i in range(count):
            put(out, i, self.at(y[i], eta[i]))

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        """Where Newton's method starts. `rows.eta` holds the offset."""
        return -mean_eta(rows, k)

    cdef double evaluate(self, Rows rows) noexcept nogil:
        """The mean loss. Sets the rows' residuals and curvatures."""
        cdef double total = 0
        for piece in range(pieces(rows.count, AT_ONCE)):
            total += self.evaluate_some(rows, piece * AT_ONCE)
        return total

    cdef double evaluate_some(self, Rows rows, Py_ssize_t first) noexcept nogil:
        """The same for up to AT_ONCE rows. Threads call it, unless the loss `compares_rows`."""
        cdef double total = 0
        for k in range(rows.outputs):
            total += evaluate_output(self, rows, k, first)
        return total

    cdef double gap(self, Rows rows, const double* dual, double scaling) noexcept nogil:
        """The weighted sum of `gap_at`, where each u is `scaling` * `dual` over its weight."""
        cdef double total = 0
        for k in range(rows.outputs):
            for piece in range(pieces(rows.count, AT_ONCE)):
                total += gap_of_some(self, rows, k, piece * AT_ONCE, dual, scaling)
        return total

    cdef void curve(self, Rows rows, double* vector) noexcept nogil:
        """Multiply a change of eta by the Hessian."""
        for at in range(rows.outputs * rows.count):
            vector[at] *= rows.curvature[at]

    cdef void diagonal(self, Rows rows, double damping, double* out) noexcept nogil:
        """The weights of the least-squares subproblem, in which outputs do not interact."""
        copy(rows.outputs * rows.count, rows.curvature, out)

    cdef void intercept_step(self, Rows rows, double* sums, double* scratch) noexcept nogil:
        """Turn the residuals' sums into Newton's step. `scratch` is outputs^2 + count long."""
        for k in range(rows.outputs):
            total = total_of(rows.count, rows.curvature + k * rows.count)
            sums[k] = sums[k] / total if total > 0 else 0

    cdef Py_ssize_t clip_dual(self, Rows rows, double* dual) noexcept nogil:
        """Put each entry that has left the domain on its edge, and hold it there by a curvature of
        zero. Do the same to an entry that `is_escaping`, and return how many of those there are.
        """
        cdef Py_ssize_t n_escaping = 0
        for k in range(rows.outputs):
            for i in range(rows.count):
                at, weight = k * rows.count + i, rows.weights[i]
                domain = self.dual_domain(rows.target[at])
                inside = min(max(dual[at], weight * domain.low), weight * domain.high)
                if self.is_exponential and (domain.low == 0 or domain.high == 0):
                    if is_escaping(rows, at, inside):
                        inside, n_escaping, rows.curvature[at] = 0, n_escaping + 1, 0
                if inside != dual[at] and weight > 0:
                    dual[at], rows.curvature[at] = inside, 0
        return n_escaping

    cdef void reset_dual(self) noexcept nogil:
        """The dual point is the residual again. For a loss that keeps more of it than the rows."""

    cdef void curve_dual(self, Rows rows, double* vector) noexcept nogil:
        """`curve`, in the curvature that `clip_dual` has left."""
        self.curve(rows, vector)

    cdef Py_ssize_t move_dual(self, Rows rows, double* change, double* dual) noexcept nogil:
        """Take `curve_dual` of a change of eta off the dual point, and then `clip_dual`."""
        self.curve_dual(rows, change)
        axpy(rows.outputs * rows.count, -1, change, dual)
        return self.clip_dual(rows, dual)

    cdef double solve_row(
        self, DualRow row, const double* eta, double square, double* scratch,
    ) noexcept nogil:
        """Dual ascent's step: make u the residual at the z for which z = eta + square (u - old u).

        Returns about the row's Fenchel-Young gap before. `scratch` is two vectors like `eta`.
        """
        cdef double gap = 0
        for k in range(row.outputs):
            old = row.u[k]
            local = solve_output(self, row, k, eta[k], square)
            row.u[k], row.curvature[k] = local.residual, local.curvature
            gap += row_gap(local.residual - old, square, local.curvature)
        return gap


cdef Local solve_output(
    Family family, DualRow row, Py_ssize_t k, double eta, double square,
) noexcept nogil:
    """Newton's method from the last z, kept in a bracket. One step is nearly always enough."""
    cdef double low = -INFINITY, high = INFINITY, z = row.z[k]
    cdef bint is_far
    if not row.is_new:
        z += (eta - z) / (1 + square * row.curvature[k])
    for _ in range(MOST_ROW_STEPS):
        local = family.at(row.y[k], z)
        move = square * (local.residual - row.u[k])
        step = (eta + move - z) / (1 + square * local.curvature)
        # Over a longer step, an exponential's curvature says nothing of how far u would move.
        is_far = family.is_exponential and not fabs(step) <= 1
        allowed = row_tolerance() * fabs(move) + 1e-14 * fabs(z)
        if fabs(square * local.curvature * step) <= allowed and not is_far:
            if local.curvature > 0 or fabs(step) <= allowed:
                break
        if z + step == z:  # bisecting instead could go to an end of the bracket that is infinite
            break
        low, high = (z, high) if eta + move > z else (low, z)
        if is_far:
            step = copysign(1 + log(min(fabs(step), 1e9)), eta + move - z)
        z = z + step if low < z + step < high else (low + high) / 2
    row.z[k] = z
    return local


cdef double evaluate_output(
    Family family, Rows rows, Py_ssize_t k, Py_ssize_t first,
) noexcept nogil:
    cdef Locals local
    count, at = min(rows.count - first, AT_ONCE), k * rows.count + first
    weights = rows.weights + first
    family.at_each(count, rows.target + at, rows.eta + at, &local)
    for i in range(count):  # a row with no weight may have overflowed
        weight, value = weights[i], local.value[i]
        residual, curvature = weight * local.residual[i], weight * local.curvature[i]
        local.value[i] = value if weight > 0 else 0
        rows.residual[at + i] = residual if weight > 0 else 0
        rows.curvature[at + i] = curvature if weight > 0 else 0
    if rows.losses:
        axpy(count, 1, local.value, rows.losses + first)
    return dot(count, weights, local.value)


cdef double gap_of_some(
    Family family, Rows rows, Py_ssize_t k, Py_ssize_t first, const double* dual, double scaling,
) noexcept nogil:
    cdef double bounds[AT_ONCE]
    cdef double total = 0
    count, start = min(rows.count - first, AT_ONCE), k * rows.count + first
    if family.is_exponential:
        total = chi_squared(
            count, scaling, dual + start, rows.residual + start, rows.curvature + start, bounds
        )
        if total < INFINITY:
            return total
        total = 0
    for i in range(count):
        at, weight = start + i, rows.weights[first + i]
        if family.is_exponential and bounds[i] < INFINITY:
            total += bounds[i]
        elif weight > 0:
            u, domain = scaling * dual[at] / weight, family.dual_domain(rows.target[at])
            if not domain.low <= u * (1 - edge_share()) <= domain.high:
                return INFINITY
            total += weight * family.gap_at(rows.target[at], rows.eta[at], u)
    return total


cdef tuple evaluate_arrays(Family family, target, eta):
    target, eta = [np.array(a, float, order="C") for a in np.broadcast_arrays(target, eta)]
    q, n = target.shape
    weights, losses, derivatives = np.ones(n), np.zeros(n), np.empty((2, q, n))
    residual = <double*>address(derivatives)
    rows = Rows(
        n, q, <double*>address(target), <double*>address(weights), <double*>address(eta),
        residual, residual + <Py_ssize_t>target.size, <double*>address(losses),
    )
    with nogil:
        family.evaluate(rows)
    return losses, derivatives[0]
