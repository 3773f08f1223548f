"""Problems large enough that the engine skips Gram matrices, polishing or screening."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

import riata

ALLOWED = 1e-6  # the error that the default `tol` promises, as a share of the null objective


def logistic_objective(X, y, fit, alpha):
    eta = X @ fit.coef + fit.intercept
    return np.mean(np.logaddexp(0, eta) - y * eta) + alpha * np.abs(fit.coef).sum()


@pytest.mark.parametrize("seed", range(12))
def test_near_twins_do_not_hide_an_error_from_an_unpolished_fit(seed):
    rng = np.random.default_rng(seed)
    half = rng.normal(size=(500, 120))
    X = np.c_[half, half + 10 ** rng.uniform(-3.5, -2.5) * rng.normal(size=half.shape)]
    y = rng.random(500) < expit(half @ rng.normal(size=120) / 5)
    fit = riata.solve(X, y, 0.01, loss="logistic")
    best = riata.solve(X, y, 0.01, loss="logistic", tol=1e-10)
    excess = logistic_objective(X, y, fit, 0.01) - logistic_objective(X, y, best, 0.01)
    assert excess <= ALLOWED * fit.null_objective


@pytest.mark.parametrize("seed", range(8))
def test_near_twins_in_a_large_support_do_not_hide_an_error(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(900, 350))[:, rng.integers(350, size=500)]
    X += 10 ** rng.uniform(-4, -2.5) * rng.normal(size=X.shape)
    y = X @ rng.normal(size=500) + 10 * rng.normal(size=900)
    alpha = riata.alpha_max(X, y) / 60
    best = riata.solve(X, y, alpha, tol=1e-10)
    assert len(best.support) > 192
    for fit in (riata.solve(X, y, alpha), riata.path(X, y, alphas=[3 * alpha, alpha])[1]):
        assert fit.objective - (best.objective - best.dual_gap) <= ALLOWED * fit.null_objective


@pytest.mark.parametrize("layout", [np.ascontiguousarray, sparse.csr_array, sparse.csc_array])
def test_independent_columns_meet_the_optimality_conditions(layout):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 300)) * (rng.random((1500, 300)) < 0.1)
    y = X @ rng.normal(size=300) + rng.normal(size=1500)
    alpha = 0.01
    along = riata.path(layout(X), y, alphas=alpha * np.geomspace(10, 1, 12))
    for fit in (riata.solve(layout(X), y, alpha), along[11]):
        scores = X.T @ (y - X @ fit.coef - fit.intercept) / len(y)
        used = fit.coef != 0
        assert np.abs(scores).max() <= 1.011 * alpha
        assert np.abs(scores - alpha * np.sign(fit.coef))[used].max() <= 0.011 * alpha
