"""Seeded hard cases for each of ridge's methods, against a QR factorisation in extended precision.

No gap may be false, and a fit that does not warn must be within `tol / 100` of the optimum.
RIATA_CASES sets how many cases are tried, and RIATA_FIRST_SEED where they begin.
"""

import os
import warnings

import numpy as np
import pytest
from problems import pick
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import riata
from riata._solvers import costs
from riata._solvers.ridge import methods

FIRST_SEED = int(os.environ.get("RIATA_FIRST_SEED", 0))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("RIATA_CASES", 120)))
# Unpenalised near twins, a path whose alpha is lost beside huge entries, steps that diverge,
# and an objective that rounding blurs.
RARE_SEEDS = [62, 390, 503, 1541, 5196]
# The ways to reach each method, and the `solver` that each passes.
METHODS = {
    "cholesky": ["auto", "cholesky"],
    "svd": ["svd"],
    "svd in blocks": ["svd"],
    "cg": ["cg"],
    "cg first": ["auto"],
    "operator": ["auto"],
}
LONG = np.longdouble
DEPENDENT = 3e-12  # safely above the 13 digits to which riata tells columns apart

pytestmark = pytest.mark.skipif(np.finfo(LONG).eps > 1e-18, reason="needs extended precision")


def least_squares(A, b):
    """Half the least squared residual, by Householder reflections with pivoting."""
    lengths = np.sqrt((A * A).sum(axis=0))
    M = np.c_[A[:, lengths > 0] / lengths[lengths > 0], b]
    while min(M[:, :-1].shape):
        lengths = np.sqrt((M[:, :-1] ** 2).sum(axis=0))
        j = lengths.argmax()
        if lengths[j] <= DEPENDENT:
            break
        v = M[:, j].copy()
        v[0] += np.copysign(lengths[j], v[0])
        M = np.delete(M - np.outer(v, 2 * (v @ M) / (v @ v)), j, axis=1)[1:]
    return M[:, -1] @ M[:, -1] / 2


class Exact:
    def __init__(self, X, y, fit_intercept, standardize, sample_weight, penalty_factor):
        self.X, self.y, self.centred = X.astype(LONG), y.astype(LONG), fit_intercept
        self.s = sample_weight.astype(LONG) / sample_weight.astype(LONG).sum()
        variances = self.s @ self.centre(self.X) ** 2
        self.factor = penalty_factor * np.where(standardize & (variances > 0), variances, 1)

    def centre(self, values):
        values = values - values[self.s.argmax()]
        return values - self.s @ values

    def objective(self, fit):
        residual = self.y - self.X @ fit.coef - fit.intercept
        return (self.s @ residual**2 + fit.alpha * self.factor @ fit.coef.astype(LONG) ** 2) / 2

    def optimum(self, alpha):
        X, y = (self.centre(each) if self.centred else each for each in (self.X, self.y))
        penalty = np.diag(np.sqrt(alpha * self.factor))
        roots = np.sqrt(self.s)
        return least_squares(np.r_[roots[:, None] * X, penalty], np.r_[roots * y, 0 * self.factor])


def hard_columns(rng, n):
    """A few columns, and a signal that needs what is hard about them."""
    kind, z = pick(rng, ["twins", "powers", "huge", "units", "levels"]), rng.standard_normal((n, 3))
    if kind == "twins":
        return np.c_[z[:, 0], z[:, :1] + 10 ** -rng.uniform(2, 12) * z[:, 1:]], z[:, 1]
    if kind == "powers":
        low, high = pick(rng, [(0, 1), (20, 70), (1990, 2020)])
        share = rng.random(n)
        powers = np.arange(1, rng.integers(3, 6 if low > 100 else 13))
        return (low + (high - low) * share[:, None]) ** powers, np.sin(20 * share)
    if kind == "huge":
        return z * np.where(rng.random((n, 3)) < 2 / n, 10 ** rng.uniform(4, 20), 1), z[:, 0]
    if kind == "units":
        return z * 10 ** rng.uniform(-8, 8, 3), z.sum(axis=1)
    levels = np.c_[np.eye(5)[rng.integers(5, size=n)], np.eye(3)[rng.integers(3, size=n)]]
    return levels, levels[:, 0]


def random_case(rng):
    n, p = pick(rng, [(30, 2), (60, 12), (200, 20), (25, 20), (12, 25), (25, 40)])
    X = rng.standard_normal((n, p)) * (rng.random((n, p)) < pick(rng, [1, 0.3]))
    y = X[:, 0] + pick(rng, [1, 0.1, 0]) * rng.standard_normal(n) + 2
    for _ in range(rng.integers(1, 3)):
        columns, signal = hard_columns(rng, n)
        X, y = np.c_[X, columns], y + signal
    if rng.random() < 0.2:
        X[1] = X[0]
    X, p = X[:, rng.permutation(X.shape[1])], X.shape[1]
    weights = np.r_[rng.uniform(0.1, 3, n - 2), 0, 0]
    factors = rng.uniform(0.3, 3, p) * (rng.random(p) > pick(rng, [0, 0.1, 0.5]))
    options = {
        "fit_intercept": rng.random() < 0.8,
        "standardize": rng.random() < 0.4,
        "sample_weight": pick(rng, [np.ones(n), weights]),
        "penalty_factor": pick(rng, [np.ones(p), np.ones(p), factors]),
    }
    return X, y, options


def stored_for(method, X, rng, monkeypatch):
    """X, in a form and with limits that lead to this method."""
    if method == "svd in blocks":
        monkeypatch.setattr(methods, "LARGEST_COPY", 0)
    if method == "cg first":
        monkeypatch.setattr(costs, "CG_STEP", 0)
        monkeypatch.setattr(costs, "SPARSE_PRODUCT", 200)
        return sparse.csc_array(X)
    if method == "operator":
        return aslinearoperator(X)
    return pick(rng, [np.array, np.asfortranarray, sparse.csc_array, sparse.csr_array])(X)


def fits_of(rng, X, y, options):
    call = pick(rng, ["solve", "solve", "solve", "path", "path", "cross_validate"])
    if call == "solve":
        return [riata.solve(X, y, pick(rng, [0, 0, 10 ** rng.uniform(-14, 1)]), **options)]
    alphas = pick(rng, [[1, 1e-4, 0], [0.1, 1e-9], 4, 11])
    if call == "path":
        return list(riata.path(X, y, alphas=alphas, **options))
    return list(riata.cross_validate(X, y, alphas=alphas, cv=2, **options).path)


@pytest.mark.parametrize("seed", sorted({*SEEDS, *RARE_SEEDS}))
def test_no_false_gap_and_no_silent_miss(seed, monkeypatch, record_property):
    rng = np.random.default_rng(seed)
    X, y, options = random_case(rng)
    exact, tol = Exact(X, y, **options), pick(rng, [1e-4, 1e-4, 1e-6])
    turn, place = divmod(seed, len(METHODS))
    method, solvers = list(METHODS.items())[place]
    stored, solver = stored_for(method, X, rng, monkeypatch), solvers[turn % len(solvers)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        warnings.simplefilter("always", riata.ConvergenceWarning)
        fits = fits_of(rng, stored, y, options | {"l1_ratio": 0, "tol": tol, "solver": solver})
    record_property("warned", len(caught))
    assert len(caught) <= 1
    for fit in fits[::-3] if len(fits) > 3 else fits:
        optimum, slack = exact.optimum(fit.alpha), 1e-12 * fit.null_objective
        excess = max(exact.objective(fit), fit.objective) - optimum - slack
        assert excess <= fit.dual_gap < np.inf
        assert caught or (fit.converged and excess <= tol / 100 * fit.null_objective)
