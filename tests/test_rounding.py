"""Where rounding could hide an error, the gap must still own up to it."""

import warnings

import numpy as np
import pytest
from oracle import Oracle
from problems import SOLVERS
from promise import assert_promise

import riata


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("distance", [1e-5, 1e-7, 1e-8, 1e-9])
def test_the_gap_is_a_bound_for_nearly_equal_columns_and_a_tiny_alpha(distance, seed):
    rng = np.random.default_rng(seed)
    X, y, alpha = rng.normal(size=(20, 3)), rng.normal(size=20), distance / 1000
    X[:, 1] = X[:, 0] + distance * rng.normal(size=20)
    with warnings.catch_warnings(action="ignore", category=riata.ConvergenceWarning):
        fit = riata.solve(X, y, alpha)
    oracle = Oracle(X, y, alpha)
    rival = np.linalg.lstsq(oracle.centred, y - y.mean())[0]
    reachable = oracle.objective(rival, y.mean() - rival @ oracle.means)
    assert oracle.objective(fit.coef, fit.intercept) - fit.dual_gap <= reachable


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("size", [1e8, 1e16, 1e100])
@pytest.mark.parametrize("shape", [(50, 5), (20, 200)])
def test_a_distant_start_leaves_no_trace(shape, size, solver):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y, start = X[:, 0] + rng.normal(size=len(X)), size * rng.normal(size=shape[1])
    assert_promise(riata.solve(X, y, 0.1, coef_init=start, solver=solver), Oracle(X, y, 0.1))


@pytest.mark.parametrize("loss", ["huber", "poisson"])
def test_a_fold_far_from_the_other_rows_keeps_its_feature_under_any_loss(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 40))
    y = rng.poisson(np.exp(X[:, 0]))
    X[30:, 0] += 1e8
    train, test = np.arange(30, 50), np.arange(50, 60)
    options = {"loss": loss, "huber_delta": 1.0 if loss == "huber" else None}
    cv = riata.cross_validate(X, y, alphas=[0.1], cv=[(train, test)], scoring="mae", **options)
    alone = riata.solve(X[train], y[train], 0.1, **options).predict(X[test])
    assert cv.mean_error[0] == pytest.approx(np.abs(y[test] - alone).mean(), rel=1e-3)


def test_an_infinite_null_objective_is_refused():
    X = np.random.default_rng(0).normal(size=(20, 3))
    with pytest.raises(ValueError, match="overflow"):
        riata.solve(X, np.ones(20), 0.01, loss="poisson", offset=800.0, fit_intercept=False)


def test_watching_least_squares_does_not_change_its_answer():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 50)), rng.normal(size=20)
    fit = riata.solve(X, y, 0.0, fit_intercept=False, callback=lambda *_: None)
    np.testing.assert_allclose(fit.coef, np.linalg.pinv(X) @ y, atol=1e-9)
