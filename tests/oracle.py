"""An independent statement of riata's problem, solved by SciPy. It shares no code with riata.

Coefficients are outputs x features here, and the linear predictor is rows x outputs.
"""

from functools import cached_property

import numpy as np
from scipy import optimize, sparse, special


def squared(y, eta):
    return (y - eta) ** 2 / 2, eta - y


def huber(y, eta, delta):
    slope = np.clip(eta - y, -delta, delta)
    return slope * (eta - y - slope / 2), slope


def poisson(y, eta):
    mu = np.exp(np.minimum(eta, 200))  # a line search may try anything
    return mu - y + special.xlogy(y, y) - y * eta, mu - y


def logistic(sign, eta):
    return np.logaddexp(0, -sign * eta), -sign * special.expit(-sign * eta)


def squared_hinge(sign, eta):
    shortfall = np.maximum(1 - sign * eta, 0)
    return shortfall**2, -2 * sign * shortfall


def multinomial(indicators, eta):
    log_share = eta - np.logaddexp.reduce(eta, axis=1, keepdims=True)
    return -indicators * log_share, np.exp(log_share) - indicators


LOSSES = {f.__name__: f for f in (squared, huber, poisson, logistic, squared_hinge, multinomial)}


def encode(y, loss):
    if loss not in ("logistic", "squared_hinge", "multinomial"):
        return np.asarray(y, float).reshape(len(y), -1)
    indicators = (np.asarray(y)[:, None] == np.unique(y)).astype(float)
    return indicators if loss == "multinomial" else 2 * indicators[:, 1:] - 1


def minimise(function, start, lower, upper):
    """L-BFGS-B until rounding stops it. `function` returns the value and the gradient."""
    settings = {"maxiter": 5000, "maxfun": 10_000, "ftol": 0, "gtol": 0, "maxcor": 20}
    bounds = optimize.Bounds(lower, upper)
    return optimize.minimize(
        function, start, jac=True, method="L-BFGS-B", bounds=bounds, options=settings
    ).x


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
        feature_groups=None,
        multi_task=False,
    ):
        self.X = np.array(X.toarray() if sparse.issparse(X) else X, float)
        n, p = self.X.shape
        self.y, self.fit_intercept = encode(y, loss), fit_intercept
        self.formula, self.arguments = LOSSES[loss], (huber_delta,) if loss == "huber" else ()
        self.offset = np.asarray(offset + np.log(exposure), float)
        self.offset = self.offset[:, None] if self.offset.ndim == 1 else self.offset
        self.weights = np.ones(n) * sample_weight / np.sum(np.ones(n) * sample_weight)

        typical = self.X[self.weights.argmax()]  # leaves a constant column exactly 0
        means = typical + self.weights @ (self.X - typical)
        deviations = np.sqrt(self.weights @ (self.X - means) ** 2)
        self.units = np.where(standardize & (deviations > 0), deviations, 1)
        self.means = means * fit_intercept
        self.centred = self.X - self.means

        # A block is the set of coefficients under one norm.
        self.shape = self.y.shape[1], p
        labels = np.arange(p) if feature_groups is None else feature_groups
        _, group, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        outputs = np.arange(self.shape[0])[:, None] * (not multi_task)
        self.block = group + len(sizes) * outputs
        factor = np.broadcast_to(penalty_factor, p).astype(float)
        excluded, factor = np.isinf(factor), np.where(np.isinf(factor), 1, factor)
        self.l1 = np.broadcast_to(alpha * l1_ratio * factor * np.sqrt(sizes[group]), self.shape)
        self.l2 = alpha * (1 - l1_ratio) * factor
        self.lower, self.upper = (
            np.broadcast_to(np.where(excluded, 0.0, bound), self.shape) for bound in bounds
        )

    def loss(self, eta):
        """The mean loss, and its gradient in eta."""
        values, slopes = self.formula(self.y, eta + self.offset, *self.arguments)
        return self.weights @ values.sum(axis=1), self.weights[:, None] * slopes

    def block_norms(self, values):
        """For each entry, the norm of its block."""
        return np.sqrt(np.bincount(self.block.ravel(), values.ravel() ** 2))[self.block]

    def predictor(self, coef, intercept):
        level = intercept + coef.astype(np.longdouble) @ self.means
        return self.centred @ coef.T + level.astype(float)

    def objective(self, coef, intercept):
        coef = np.reshape(coef, self.shape)
        scaled = coef * self.units
        members = np.bincount(self.block.ravel())[self.block]
        penalty = self.l1 * self.block_norms(scaled) / members + self.l2 * scaled**2 / 2
        return self.loss(self.predictor(coef, intercept))[0] + penalty.sum()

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
        gradient += self.l1 * scaled / np.where(norms > 0, norms, 1)
        gradient[(coef <= self.lower) & (gradient > 0)] = 0
        gradient[(coef >= self.upper) & (gradient < 0)] = 0
        return np.maximum(self.block_norms(gradient) - self.l1 * (norms == 0), 0)

    @cached_property
    def null_intercept(self):
        def function(intercept):
            value, slopes = self.loss(intercept)
            return value, slopes.sum(axis=0)

        reach = np.full(self.shape[0], np.inf if self.fit_intercept else 0)
        if self.formula is squared:
            return self.weights @ (self.y - self.offset) * self.fit_intercept
        return minimise(function, np.zeros(self.shape[0]), -reach, reach)

    @cached_property
    def null_objective(self):
        return self.loss(self.null_intercept)[0]

    @cached_property
    def solution(self):
        """The coefficients and intercepts, found on columns of unit length."""
        lengths = np.sqrt(self.weights @ self.centred**2 + self.l2 * self.units**2)
        lengths[lengths == 0] = 1
        separable = self.block.max() + 1 == self.block.size
        form = (SplitForm if separable else ProductForm)(self, lengths)
        outputs = self.shape[0]

        def function(variables):
            coef, penalty, chain = form.evaluate(variables[outputs:])
            value, slopes = self.loss(self.centred @ coef.T + variables[:outputs])
            ridge = self.l2 * self.units**2 * coef
            gradient = chain(slopes.T @ self.centred + ridge)
            return value + penalty + np.vdot(ridge, coef) / 2, np.append(slopes.sum(0), gradient)

        reach = np.full(outputs, np.inf if self.fit_intercept else 0)
        lower, upper = np.append(-reach, form.lower), np.append(reach, form.upper)
        best = minimise(function, np.append(self.null_intercept, form.start), lower, upper)
        coef = form.evaluate(best[outputs:])[0]
        for bound in (self.lower, self.upper):  # which scaling has moved by a rounding error
            coef = np.where(np.isclose(coef, bound, rtol=1e-14, atol=0), bound, coef)
        return coef, best[:outputs] - coef @ self.means

    @cached_property
    def optimum(self):
        """The objective of a feasible point, so never less than the true optimum."""
        return self.objective(*self.solution)


class SplitForm:
    """w = u - v with u, v >= 0, which makes an L1 term linear."""

    def __init__(self, oracle, lengths):
        self.lengths, self.l1 = lengths, oracle.l1 * oracle.units / lengths
        self.lower = np.maximum([oracle.lower, -oracle.upper], 0) * lengths
        self.upper = np.maximum([oracle.upper, -oracle.lower], 0) * lengths
        self.start = self.lower

    def evaluate(self, variables):
        """The coefficients, the L1 term, and the map from a gradient in w to the total one."""
        u, v = variables.reshape(self.start.shape)

        def chain(gradient):
            return [self.l1 + gradient / self.lengths, self.l1 - gradient / self.lengths]

        return (u - v) / self.lengths, np.sum(self.l1 * (u + v)), chain


class ProductForm:
    """w = exp(t) v with a t per block, as norm(w) is the least (exp(2 t) + norm(v)^2) / 2.

    The penalty's units apply, and bounds may only fix signs.
    """

    def __init__(self, oracle, lengths):
        self.block, self.units = oracle.block, oracle.units
        self.l1 = np.zeros(self.block.max() + 1)
        self.l1[self.block] = oracle.l1
        reach = np.where(self.l1 > 0, 15.0, 0)
        self.lower, self.upper = np.append(-reach, oracle.lower), np.append(reach, oracle.upper)
        self.start = np.zeros(len(self.lower))

    def evaluate(self, variables):
        size = np.exp(variables[: len(self.l1)])
        v = variables[len(self.l1) :].reshape(self.block.shape)
        coef, pull = size[self.block] * v / self.units, self.l1[self.block] * v

        def chain(gradient):
            by_block = np.bincount(self.block.ravel(), (gradient * coef).ravel())
            by_entry = gradient * size[self.block] / self.units + pull
            return np.append(by_block + self.l1 * size**2, by_entry)

        return coef, (self.l1 @ size**2 + np.vdot(pull, v)) / 2, chain
