"""Recovering an image from a share of its DCT coefficients, beside PyLops and L-BFGS-B.

Each rival runs for just as many iterations as it needs to reach riata's objective, and PyLops is
given the exact step size. riata pays for its own checks, estimates and certificate.
"""

import contextlib

import numpy as np
from scipy import fft, optimize
from scipy.sparse.linalg import LinearOperator

import riata

from .measures import unit

SIDES = {"small": 32, "large": 256}
KEPT, BRIGHT = 0.3, 0.04  # shares of the coefficients, and of the pixels
MOST_STEPS = 5000


class Reached(Exception):
    pass


def partial_dct(side, rng):
    kept = np.flatnonzero(rng.random(side * side) < KEPT)

    def measure(image):
        return fft.dctn(image.reshape(side, side), norm="ortho").ravel()[kept]

    def adjoint(values):
        spectrum = np.zeros(side * side)
        spectrum[kept] = values
        return fft.idctn(spectrum.reshape(side, side), norm="ortho").ravel()

    return LinearOperator((len(kept), side * side), measure, adjoint, dtype=float)


def by_pylops(X, y, alpha, steps, callback=None):
    import pylops

    operator = pylops.FunctionOperator(X.matvec, X.rmatvec, *X.shape)
    settings = {"niter": steps, "eps": 2 * len(y) * alpha, "alpha": 1.0, "tol": 0}
    return pylops.optimization.sparsity.fista(operator, y, callback=callback, **settings)[0]


def by_lbfgsb(X, y, alpha, steps, callback=None):
    """On the positive and negative parts of w."""
    n, p = X.shape

    def objective(parts):
        residual = X @ (parts[:p] - parts[p:]) - y
        gradient = X.rmatvec(residual)
        value = residual @ residual / 2 + n * alpha * parts.sum()
        return value, np.concatenate([gradient, -gradient]) + n * alpha

    parts = optimize.minimize(
        objective,
        np.zeros(2 * p),
        method="L-BFGS-B",
        jac=True,
        bounds=optimize.Bounds(0, np.inf),
        callback=callback and (lambda parts: callback(parts[:p] - parts[p:])),
        options={"maxiter": steps, "ftol": 0, "gtol": 0},
    ).x
    return parts[:p] - parts[p:]


class Operator:
    params = (list(SIDES), [30, 300], ["riata", "pylops", "lbfgsb"])
    param_names = ("image", "alpha_max / alpha", "solver")
    timeout = 300

    def setup(self, name, depth, solver):
        rng = np.random.default_rng(0)
        self.X = partial_dct(SIDES[name], rng)
        n, p = self.X.shape
        image = rng.exponential(size=p) * (rng.random(p) < BRIGHT)
        self.y = self.X @ image + 0.005 * rng.standard_normal(n)
        self.alpha = riata.alpha_max(self.X, self.y, fit_intercept=False) / depth
        self.exact = self.fit(tol=1e-10)
        self.rival = {"pylops": by_pylops, "lbfgsb": by_lbfgsb}.get(solver)
        if self.rival:
            self.count_steps(max(self.excess(self.fit().coef), 1e-13))

    def fit(self, **options):
        return riata.solve(self.X, self.y, self.alpha, fit_intercept=False, **options)

    def count_steps(self, goal):
        self.steps = 0

        def check(w):
            self.steps += 1
            if self.excess(w) <= goal:
                raise Reached

        with contextlib.suppress(Reached):
            self.rival(self.X, self.y, self.alpha, MOST_STEPS, check)

    def excess(self, w):
        objective = np.mean((self.y - self.X @ w) ** 2) / 2 + self.alpha * np.abs(w).sum()
        return (objective - self.exact.objective) / self.exact.null_objective

    def run(self):
        return self.rival(self.X, self.y, self.alpha, self.steps) if self.rival else self.fit().coef

    def time_solve(self, name, depth, solver):
        self.run()

    @unit("share of the null objective")
    def track_excess(self, name, depth, solver):
        return self.excess(self.run())
