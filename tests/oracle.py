"""An independent statement of riata's problem, solved by SciPy. It shares no code with riata.

Coefficients are outputs x features here, and the linear predictor is rows x outputs.
"""

from functools import cached_property

import numpy as np
from programme import Programme
from scipy import optimize, sparse, special
from threadpoolctl import ThreadpoolController


def squared(y, eta):
    return (y - eta) ** 2 / 2, eta - y


def huber(y, eta, delta):
    slope = np.clip(eta - y, -delta, delta)
    return slope * (eta - y - slope / 2), slope


def poisson(y, eta):
    mu = np.exp(np.minimum(eta, 200))  # a line search may try anything
    return mu - y + special.xlogy(y, y) - y * eta, mu - y


def gamma(y, eta):
    log_ratio = np.log(y) - eta
    excess = np.expm1(np.minimum(log_ratio, 200))
    return excess - np.minimum(log_ratio, 200), -excess


def tweedie(y, eta, power):
    if power in (1, 2):
        return (poisson if power == 1 else gamma)(y, eta)
    a, b, log_y = 2 - power, power - 1, np.log(np.where(y > 0, y, 1))
    x = eta - log_y
    up, down = np.minimum(a * x, 200), np.minimum(-b * x, 200)
    rise, fall, scale = np.expm1(up), np.expm1(down), np.exp(a * log_y)
    value = scale * ((rise - up) / a + (fall - down) / b)
    at_zero = np.exp(np.minimum(a * eta, 400))
    return np.where(y > 0, value, at_zero / a), np.where(y > 0, scale * (rise - fall), at_zero)


def binomial(y, eta):
    return trials(y, 1 - y, eta)


def negative_binomial(y, eta, dispersion):
    return trials(y, 1 / dispersion, eta + np.log(dispersion)) if dispersion else poisson(y, eta)


def trials(hits, misses, log_odds):
    value = 0
    for count, rest, z in ((hits, misses, log_odds), (misses, hits, -log_odds)):
        saturated = np.log1p(rest / np.where(count > 0, count, np.inf))
        value += count * (np.logaddexp(0, -z) - saturated)
    return value, misses * special.expit(log_odds) - hits * special.expit(-log_odds)


def logistic(sign, eta):
    return np.logaddexp(0, -sign * eta), -sign * special.expit(-sign * eta)


def squared_hinge(sign, eta):
    shortfall = np.maximum(1 - sign * eta, 0)
    return shortfall**2, -2 * sign * shortfall


def quantile(y, eta, share):
    slope = np.where(y > eta, -share, 1 - share)
    return slope * (eta - y), slope


def hinge(sign, eta):
    return np.maximum(1 - sign * eta, 0), -sign * (sign * eta < 1)


def multinomial(indicators, eta):
    log_share = eta - np.logaddexp.reduce(eta, axis=1, keepdims=True)
    return -indicators * log_share, np.exp(log_share) - indicators


LOG_LINKS = poisson, negative_binomial, gamma, tweedie
FORMULAS = squared, huber, *LOG_LINKS, binomial, logistic, squared_hinge, multinomial
LOSSES = {formula.__name__: formula for formula in FORMULAS}
KINKED = {formula.__name__: formula for formula in (quantile, hinge)}  # their slopes jump at y


def encode(y, loss):
    y = np.reshape(y, (len(y), -1))
    if loss == "multinomial":
        return (y == np.unique(y)).astype(float)
    if loss in ("logistic", "hinge", "squared_hinge"):
        return np.where(y == np.unique(y)[1], 1.0, -1.0)
    return y.astype(float)


@ThreadpoolController().wrap(limits=1)  # on problems this small, threads only cost time
def minimise(function, start, lower, upper):
    """L-BFGS-B until rounding stops it. `function` returns the value and the gradient."""
    settings = {"maxiter": 2000, "maxfun": 10_000, "ftol": 0, "gtol": 0, "maxcor": 20}
    bounds = optimize.Bounds(lower, upper)
    for _ in range(2):  # a trial point at which an exponential is huge can end a run early
        start = optimize.minimize(
            function, start, jac=True, method="L-BFGS-B", bounds=bounds, options=settings
        ).x
    return start


class Oracle:
    """One problem, given as it would be to `riata.solve`."""

    def __init__(
        self,
        X,
        y,
        alpha,
        *,
        l1_ratio=1.0,
        fit_intercept=True,
        standardize=False,
        sample_weight=1.0,
        penalty_factor=1.0,
        bounds=(-np.inf, np.inf),
        offset=0.0,
        exposure=1.0,
        loss="squared",
        huber_delta=None,
        dispersion=None,
        power=1.5,
        quantile=0.5,
        feature_groups=None,
        within_groups=0.0,
        multi_task=False,
    ):
        self.X = np.array(X.toarray() if sparse.issparse(X) else X, float)
        n, p = self.X.shape
        self.y, self.fit_intercept = encode(y, loss), fit_intercept
        own = {"huber": [huber_delta], "negative_binomial": [dispersion], "tweedie": [power]}
        own["quantile"], self.is_kinked = [quantile], loss in KINKED
        self.formula, self.arguments = (LOSSES | KINKED)[loss], own.get(loss, [])
        self.offset = np.atleast_2d(np.transpose(offset) + np.log(exposure)).T
        self.weights = np.ones(n) * sample_weight / np.sum(np.ones(n) * sample_weight)

        typical = self.X[self.weights.argmax()]  # leaves a constant column exactly 0
        means = typical + self.weights @ (self.X - typical)
        deviations = np.sqrt(self.weights @ (self.X - means) ** 2)
        self.units = np.where(standardize & (deviations > 0), deviations, 1)
        self.means = means * fit_intercept
        self.centred = self.X - self.means

        # A block is the set of coefficients under one norm. A group takes in every output.
        self.shape = self.y.shape[1], p
        labels = np.arange(p) if feature_groups is None else feature_groups
        _, group, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        outputs = np.arange(self.shape[0])[:, None] * (feature_groups is None and not multi_task)
        self.block = group + len(sizes) * outputs
        factor = np.broadcast_to(penalty_factor, len(sizes)).astype(float)[group]
        excluded, factor = np.isinf(factor), np.where(np.isinf(factor), 1, factor)
        self.l1 = np.broadcast_to(alpha * l1_ratio * factor * np.sqrt(sizes[group]), self.shape)
        # The shares of `l1` that weigh a block's norm, and each coefficient's size.
        self.joint, self.own = 1 - within_groups, within_groups / np.sqrt(sizes[group])
        self.l2 = alpha * (1 - l1_ratio) * factor
        self.lower, self.upper = (
            np.broadcast_to(np.where(excluded, 0.0, bound), self.shape) for bound in bounds
        )

    def loss(self, eta):
        """The mean loss, and its gradient in eta."""
        values, slopes = self.formula(self.y, eta + self.offset, *self.arguments)
        return self.weights @ values.sum(axis=1), self.weights[:, None] * slopes

    def curved(self, eta, k, columns):
        """A matrix A for which A' A is the Hessian of these columns, in output k."""
        nudge = 1e-5 * (np.arange(eta.shape[1]) == k)
        curvature = np.abs(self.loss(eta + nudge)[1] - self.loss(eta - nudge)[1])[:, k] / 2e-5
        return columns * np.sqrt(curvature)[:, None]

    def block_norms(self, values):
        """For each entry, the norm of its block."""
        return np.sqrt(np.bincount(self.block.ravel(), values.ravel() ** 2))[self.block]

    def predictor(self, coef, intercept):
        level = intercept + coef.astype(np.longdouble) @ self.means
        return self.centred @ coef.T + level.astype(float)

    def penalty(self, coef):
        scaled = coef * self.units
        members = np.bincount(self.block.ravel())[self.block]
        sizes = self.joint * self.block_norms(scaled) / members + self.own * np.abs(scaled)
        return np.sum(self.l1 * sizes + self.l2 * scaled**2 / 2)

    def objective(self, coef, intercept):
        coef = np.reshape(coef, self.shape)
        return self.loss(self.predictor(coef, intercept))[0] + self.penalty(coef)

    def is_feasible(self, coef):
        coef = np.reshape(coef, self.shape)
        return bool(((self.lower <= coef) & (coef <= self.upper)).all())

    def violations(self, coef, intercept):
        """For each coefficient, the norm of its block's least subgradient, in units of `l1`."""
        coef = np.reshape(coef, self.shape)
        scaled = coef * self.units
        norms = self.block_norms(scaled)
        slopes = self.loss(self.predictor(coef, intercept))[1]
        gradient = slopes.T @ self.centred / self.units + self.l2 * scaled
        own, joint = self.own * self.l1, self.joint * self.l1
        gradient += joint * scaled / np.where(norms > 0, norms, 1)
        gradient += np.where(coef == 0, -np.clip(gradient, -own, own), own * np.sign(coef))
        gradient[(coef <= self.lower) & (gradient > 0)] = 0
        gradient[(coef >= self.upper) & (gradient < 0)] = 0
        return np.maximum(self.block_norms(gradient) - joint * (norms == 0), 0)

    @cached_property
    def null_intercept(self):
        def function(intercept):
            value, slopes = self.loss(intercept)
            return value, slopes.sum(axis=0)

        if self.formula is squared or not self.fit_intercept:
            return self.weights @ (self.y - self.offset) * self.fit_intercept
        if self.is_kinked:  # one of the kinks is best
            kinks = self.y - self.offset
            losses = [self.formula(self.y, b + self.offset, *self.arguments)[0] for b in kinks]
            return np.diagonal(kinks[np.argmin(self.weights @ np.array(losses), axis=0)])
        if self.formula in LOG_LINKS:
            powers = {gamma: [2], tweedie: self.arguments}
            (power,), exposure = powers.get(self.formula, [1]), np.exp(self.offset + 0 * self.y)
            weights = self.weights[:, None] * exposure ** (2 - power)
            level = np.log((weights * (self.y / exposure)).sum(axis=0) / weights.sum(axis=0))
            is_exact = self.formula is not negative_binomial
            return level if is_exact else minimise(function, level, -np.inf, np.inf)
        return minimise(function, self.weights @ self.y, -np.inf, np.inf)

    @cached_property
    def null_objective(self):
        return self.loss(self.null_intercept)[0]

    @cached_property
    def lengths(self):
        """Of the columns, with the ridge term. The solvers scale them to 1."""
        lengths = np.sqrt(self.weights @ self.centred**2 + self.l2 * self.units**2)
        return np.where(lengths > 0, lengths, 1)

    def smooth_part(self, coef, level):
        """The loss plus the ridge term, and its gradients. `level` is eta at the means of X."""
        value, slopes = self.loss(self.centred @ coef.T + level)
        ridge = self.l2 * self.units**2 * coef
        by_level = slopes.sum(axis=0) * self.fit_intercept
        return value + np.vdot(ridge, coef) / 2, slopes.T @ self.centred + ridge, by_level

    @cached_property
    def solution(self):
        """The coefficients and the intercepts."""
        separable = self.block.max() + 1 == self.block.size
        solve = solve_kinked if self.is_kinked else solve_split if separable else solve_blocks
        coef, level = solve(self)
        for bound in (self.lower, self.upper):  # which scaling has moved by a rounding error
            coef = np.where(np.isclose(coef, bound, rtol=1e-14, atol=0), bound, coef)
        return coef, level - coef @ self.means

    @cached_property
    def optimum(self):
        """The objective of a feasible point, so never less than the true optimum."""
        return self.objective(*self.solution)

    def precise_objective(self, coef, intercept):
        """In extended precision and from X as it is, since centring would lose small entries."""
        coef = np.reshape(coef, self.shape).astype(np.longdouble)
        eta = self.X.astype(np.longdouble) @ coef.T + intercept
        with np.errstate(over="ignore", invalid="ignore"):
            loss = self.loss(eta.astype(float))[0]
        return loss + self.penalty(coef.astype(float))

    def least_near(self, fit):
        """The least objective that Newton's method reaches from `fit`."""
        with np.errstate(all="ignore"):
            return descend(self, np.reshape(fit.coef, self.shape), fit.intercept)


def descend(oracle, coef, intercept):
    """An active-set method. Each step is tried whole, cut at the first kink, and then shorter."""
    outputs = oracle.shape[0]
    point = np.c_[coef, np.broadcast_to(intercept, outputs)].astype(np.longdouble)
    lower, upper = np.c_[oracle.lower, [-np.inf] * outputs], np.c_[oracle.upper, [np.inf] * outputs]
    best = oracle.precise_objective(point[:, :-1], point[:, -1])
    for _ in range(8):
        step, before, start = newton_step(oracle, point), best, point
        kinks = -(start / step)[:, :-1]
        for length in [1, kinks[kinks > 0].min(initial=1), *0.1 ** np.arange(1, 5)]:
            trial = np.clip(start + length * step, lower, upper)
            if (value := oracle.precise_objective(trial[:, :-1], trial[:, -1])) < best:
                best, point = value, trial
        point[:, :-1] *= np.abs(point[:, :-1]) > 1e-12 * np.abs(start[:, :-1])
        if not best < before - 1e-10 * oracle.null_objective:
            break
    return best


def newton_step(oracle, point):
    """On the support and the worst violator, by an SVD of the rows, one output at a time."""
    X = np.c_[oracle.X, np.full(len(oracle.X), float(oracle.fit_intercept))]
    eta = (X.astype(np.longdouble) @ point.T).astype(float)
    slopes, coef = oracle.loss(eta)[1], point[:, :-1].astype(float)
    gradient = slopes.T.astype(np.longdouble) @ X
    norms = oracle.block_norms(coef * oracle.units)
    pushes = -gradient[:, :-1].astype(float) / oracle.units
    pushes *= np.where(pushes > 0, coef < oracle.upper, coef > oracle.lower)
    forces = np.where(norms > 0, 0, oracle.block_norms(pushes) / oracle.l1)
    enters = (forces > 1) & (forces == np.nan_to_num(forces).max()) & (pushes != 0)
    direction = np.where(
        norms > 0, coef * oracle.units / norms, pushes / oracle.block_norms(pushes)
    )
    gradient[:, :-1] += (
        oracle.l1 * np.nan_to_num(direction) + oracle.l2 * coef * oracle.units
    ) * oracle.units
    bend = np.where(norms > 0, oracle.l1 / norms * (1 - direction**2), 0)
    stiffness = np.c_[(bend.clip(0) + oracle.l2) * oracle.units**2, np.zeros(len(point))]
    inside = (oracle.lower < coef) & (coef < oracle.upper) & ((norms > 0) | (oracle.l1 == 0))
    step = np.zeros(point.shape)
    for k, moves in enumerate(np.c_[inside | enters, [oracle.fit_intercept] * len(point)]):
        A = np.r_[oracle.curved(eta, k, X[:, moves]), np.diag(np.sqrt(stiffness[k, moves]))]
        lengths = np.linalg.norm(A, axis=0) + 1e-300
        if moves.any() and np.isfinite(A / lengths).all():
            _, sizes, turn = np.linalg.svd(A / lengths, full_matrices=False)
            turn, sizes = turn[sizes > 1e-12 * sizes[0]], sizes[sizes > 1e-12 * sizes[0]]
            step[k, moves] = -(turn @ (gradient[k, moves] / lengths) / sizes**2) @ turn / lengths
    return step


def solve_kinked(oracle, rounds=40):
    under, over = (oracle.formula(oracle.y, oracle.y + side, *oracle.arguments) for side in (-1, 1))
    return Programme(oracle, oracle.y, -over[1], -under[1]).solve(rounds)


def solve_split(oracle):
    """L-BFGS-B on w = u - v with u, v >= 0, which makes the L1 term linear."""
    outputs, lengths = oracle.shape[0], oracle.lengths
    l1 = oracle.l1 * oracle.units / lengths

    def unpack(variables):
        u, v = variables[outputs:].reshape(2, *oracle.shape)
        return (u - v) / lengths, variables[:outputs], np.vdot(l1, u + v)

    def function(variables):
        coef, level, penalty = unpack(variables)
        value, gradient, by_level = oracle.smooth_part(coef, level)
        gradient /= lengths
        return value + penalty, np.append(by_level, [l1 + gradient, l1 - gradient])

    lower = np.maximum([oracle.lower, -oracle.upper], 0) * lengths
    upper = np.maximum([oracle.upper, -oracle.lower], 0) * lengths
    free, start = np.full(outputs, np.inf), np.append(oracle.null_intercept, lower)
    return unpack(minimise(function, start, np.append(-free, lower), np.append(free, upper)))[:2]


def solve_blocks(oracle):
    """Accelerated proximal gradient, as SciPy has no method for a sum of norms.

    Bounds may only fix signs. A point is scaled alike within each block, and ends with the levels.
    """
    scale = oracle.block_norms(np.broadcast_to(oracle.lengths / oracle.units, oracle.shape))
    l1, scale = oracle.l1 / scale, scale * oracle.units

    def gradient(point):
        _, by_coef, by_level = oracle.smooth_part(point[:, :-1] / scale, point[:, -1])
        return np.column_stack([by_coef / scale, by_level])

    def shrink(point, step):
        signed = np.clip(point[:, :-1], oracle.lower, oracle.upper)
        signed = np.sign(signed) * np.maximum(np.abs(signed) - step * l1 * oracle.own, 0)
        norms = oracle.block_norms(signed)
        kept = np.maximum(norms - step * l1 * oracle.joint, 0) / np.where(norms > 0, norms, 1)
        return np.column_stack([kept * signed, point[:, -1]])

    point = ahead = np.column_stack([np.zeros(oracle.shape), oracle.null_intercept])
    step, run = 1.0, 0
    for _ in range(5000):
        slope = gradient(ahead)
        new = shrink(ahead - step * slope, step)
        move = new - ahead
        if np.abs(move).max() <= 1e-10 * step * oracle.null_objective:
            break
        if step * np.linalg.norm(gradient(new) - slope) > np.linalg.norm(move):
            step /= 2
            continue
        run = 0 if np.vdot(move, new - point) < 0 else run + 1
        point, ahead, step = new, new + run / (run + 3) * (new - point), 1.02 * step
    return point[:, :-1] / scale, point[:, -1]
