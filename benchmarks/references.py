"""What a SciPy user would write, stopped as soon as it is as accurate as riata promises to be."""

import numpy as np
from scipy import optimize, special
from scipy.sparse.linalg import LinearOperator, lsqr

ACCURACY = 1e-6  # the error in the objective at the default tol, as a share of the null objective
HUBER_DELTA = 1.0


def target(exact):
    """The objective to reach, given a fit that is exact for practical purposes."""
    return exact.objective + ACCURACY * exact.null_objective


def squared_loss(y, eta):
    """The sum over rows, and its gradient."""
    residual = eta - y
    return residual @ residual / 2, residual


def logistic_loss(y, eta):
    return np.sum(np.logaddexp(0, eta) - y * eta), special.expit(eta) - y


def poisson_loss(y, eta):
    mu = np.exp(eta)
    return special.kl_div(y, mu).sum(), mu - y


def gamma_loss(y, eta):
    ratio = y * np.exp(-eta)
    return np.sum(ratio - 1 - np.log(ratio)), 1 - ratio


def tweedie_loss(y, eta):
    """With a power of 1.5."""
    root = np.exp(eta / 2)
    return 2 * np.sum((root - np.sqrt(y)) ** 2 / root), root - y / root


def negative_binomial_loss(y, eta):
    """With a dispersion of 1."""
    mu = np.exp(eta)
    return np.sum(special.rel_entr(y, mu) - special.rel_entr(y + 1, mu + 1)), (mu - y) / (1 + mu)


def binomial_loss(y, eta):
    value, slopes = logistic_loss(y, eta)
    return value - np.sum(special.entr(y) + special.entr(1 - y)), slopes


def huber_loss(y, eta):
    residual = eta - y
    return special.huber(HUBER_DELTA, residual).sum(), residual.clip(-HUBER_DELTA, HUBER_DELTA)


def squared_hinge_loss(y, eta):
    signs = 2.0 * y - 1
    shortfall = np.maximum(1 - signs * eta, 0)
    return shortfall @ shortfall, -2 * signs * shortfall


def multinomial_loss(y, eta):
    """y has a column for each class."""
    log_shares = special.log_softmax(eta, axis=1)
    return -np.vdot(y, log_shares), np.exp(log_shares) - y


def column_means(X):
    return np.asarray(X.mean(axis=0)).ravel()


def lbfgsb_path(X, y, alphas, loss, l1_ratio=1, ftol=0, callback=None):
    """Yields the coefficients, intercept and objective at each alpha, starting from the last.

    An L1 penalty is made smooth by w = u - v with u, v >= 0. The intercept is the last variable.
    """
    (n, p), means, is_split = X.shape, column_means(X), l1_ratio > 0
    shape = (2 * p + 1 if is_split else p + 1, *y.shape[1:])
    lower = np.zeros(shape)
    lower[-1] = -np.inf

    def model(variables):
        rows = variables.reshape(shape)
        w = rows[:p] - rows[p:-1] if is_split else rows[:p]
        return w, rows[-1] - means @ w

    def objective(variables, l1, l2):
        w, intercept = model(variables)
        value, slopes = loss(y, X @ w + intercept)
        total = slopes.sum(axis=0)
        gradient = (X.T @ slopes - np.multiply.outer(means, total)) / n + l2 * w
        parts = [l1 + gradient, l1 - gradient] if is_split else [gradient]
        penalty = l1 * variables[: -total.size].sum() + l2 * np.vdot(w, w) / 2
        return value / n + penalty, np.concatenate([*parts, [total / n]]).ravel()

    start = np.zeros(shape).ravel()
    for alpha in alphas:
        result = optimize.minimize(
            objective,
            start,
            (alpha * l1_ratio, alpha * (1 - l1_ratio)),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(lower.ravel(), np.inf) if is_split else None,
            callback=callback,
            options={"ftol": ftol, "gtol": 0},
        )
        start = result.x
        yield *model(start), result.fun


def split_lbfgsb(X, y, alpha, goal, loss=squared_loss):
    """One fit with an L1 penalty, stopped as soon as its objective reaches the goal."""

    def stop_at_goal(intermediate_result):
        if intermediate_result.fun <= goal:
            raise StopIteration

    w, _, objective = next(lbfgsb_path(X, y, [alpha], loss, callback=stop_at_goal))
    assert objective <= goal, "L-BFGS-B stopped short"
    return w


def centred_lsqr(X, y, damping, **settings):
    """`lsqr` with an intercept: X is centred implicitly."""
    means = column_means(X)
    centred = LinearOperator(
        X.shape, lambda w: X @ w - means @ w, lambda r: r @ X - r.sum() * means, dtype=float
    )
    return lsqr(centred, y - y.mean(), damping, **settings)


def ridge_lsqr(X, y, alpha, steps):
    """The objective after so many steps."""
    result = centred_lsqr(X, y, np.sqrt(len(y) * alpha), atol=0, btol=0, conlim=0, iter_lim=steps)
    return result[4] ** 2 / (2 * len(y))  # the norm of the damped residual


def lsqr_steps(X, y, alpha, goal):
    """The fewest steps that reach the goal, to within a tenth."""
    trials = np.unique(np.geomspace(1, 10_000, 100).astype(int))
    return next(steps for steps in trials if ridge_lsqr(X, y, alpha, steps) <= goal)
