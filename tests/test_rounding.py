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
