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


def split_lbfgsb(X, y, alpha, goal, loss=squared_loss):
    """An L1 penalty made smooth by w = u - v with u, v >= 0. The intercept comes last."""
    n, p = X.shape
    means = X.mean(axis=0)

    def objective(variables):
        w = variables[:p] - variables[p:-1]
        value, slopes = loss(y, X @ w + (variables[-1] - means @ w))
        gradient = (slopes @ X - slopes.sum() * means) / n
        total = value / n + alpha * variables[:-1].sum()
        return total, np.concatenate([alpha + gradient, alpha - gradient, [slopes.mean()]])

    def stop_at_goal(intermediate_result):
        if intermediate_result.fun <= goal:
            raise StopIteration

    result = optimize.minimize(
        objective,
        np.zeros(2 * p + 1),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(np.append(np.zeros(2 * p), -np.inf), np.inf),
        callback=stop_at_goal,
        options={"ftol": 0, "gtol": 0},
    )
    assert result.fun <= goal, "L-BFGS-B stopped short"
    return result.x


def centred_lsqr(X, y, damping, **settings):
    """`lsqr` with an intercept: X is centred implicitly."""
    means = X.mean(axis=0)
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
