"""Data as it really comes: duplicate and constant columns, large means, odd units, tiny sizes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle
from problems import SOLVERS, random_matrix, random_signal
from promise import assert_promise
from scipy import sparse

import riata

pytestmark = [
    pytest.mark.parametrize("layout", [np.array, sparse.csc_array]),
    pytest.mark.parametrize("solver", SOLVERS[:3]),
]


@pytest.fixture(params=[(60, 8), (25, 120)], ids=["tall", "wide"])
def data(request):
    rng = np.random.default_rng(0)
    X = random_matrix(rng, *request.param)
    return X, X[:, 0] + random_signal(rng, X)[:, 0]


@pytest.mark.parametrize("standardize", [False, True])
def test_duplicate_constant_and_empty_columns(data, layout, solver, standardize):
    X, y = data
    X[:, 1], X[:, 2], X[:, 3], X[:, 4] = X[:, 0], -X[:, 0], 0.1, 0
    factor = np.ones(X.shape[1])
    factor[3:5] = 0
    options = {"standardize": standardize, "penalty_factor": factor}
    fit = riata.solve(layout(X), y, 0.02, solver=solver, **options)
    assert_promise(fit, Oracle(X, y, 0.02, **options))
    assert_array_equal(fit.coef[3:5], 0)


def test_large_means_change_only_the_intercept(data, layout, solver):
    X, y = (np.round(each * 1024) / 1024 for each in data)  # so that the shifts are exact
    plain = riata.solve(X, y, 0.05, tol=1e-10)
    shifted = riata.solve(layout(X + 2.0**30), y + 2.0**30, 0.05, solver=solver, tol=1e-10)
    assert_allclose(shifted.coef, plain.coef, atol=1e-6)


@pytest.mark.parametrize("x_unit", [1e-70, 1e70])
@pytest.mark.parametrize("y_unit", [1e-70, 1e70])
def test_units_do_not_matter(data, layout, solver, x_unit, y_unit):
    X, y = data
    plain = riata.solve(X, y, 0.05, tol=1e-10)
    alpha = 0.05 * x_unit * y_unit
    scaled = riata.solve(layout(X * x_unit), y * y_unit, alpha, solver=solver, tol=1e-10)
    assert_allclose(scaled.coef * x_unit / y_unit, plain.coef, atol=1e-6)


def test_standardize_undoes_the_units_of_each_column(data, layout, solver):
    X, y = data
    units = np.geomspace(1e-9, 1e9, X.shape[1])
    plain = riata.solve(X / X.std(axis=0), y, 0.05, tol=1e-10)
    scaled = riata.solve(layout(X * units), y, 0.05, standardize=True, solver=solver, tol=1e-10)
    assert_allclose(scaled.coef * units * X.std(axis=0), plain.coef, atol=1e-6)


def test_a_tiny_alpha_still_gets_its_own_coefficients(data, layout, solver):
    X, y = data
    fit = riata.solve(layout(X), y, 1e-5, solver=solver)
    assert Oracle(X, y, 1e-5).violations(fit.coef, fit.intercept).max() <= 1e-7


def test_a_constant_target_needs_no_features(data, layout, solver):
    X, y = data
    path = riata.path(layout(X), np.full_like(y, 0.1), alphas=3, solver=solver)
    assert path.coefs.nnz == 0
    assert_allclose(path.intercepts, 0.1)


def test_rows_of_zero_weight_are_ignored(data, layout, solver):
    X, y = data
    plain = riata.solve(X[2:], y[2:], 0.05, standardize=True, tol=1e-10)
    X[:2], y[:2] = 1e12, -1e12
    options = {"sample_weight": np.arange(len(y)) >= 2, "standardize": True, "tol": 1e-10}
    fit = riata.solve(layout(X), y, 0.05, solver=solver, **options)
    assert_allclose(fit.coef, plain.coef, atol=1e-6)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize(("n", "p"), [(1, 1), (1, 200), (2, 3), (9, 1)])
def test_the_smallest_shapes(layout, solver, n, p, fit_intercept):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(n, p)), rng.normal(size=n)
    fit = riata.solve(layout(X), y, 0.01, solver=solver, fit_intercept=fit_intercept)
    assert_promise(fit, Oracle(X, y, 0.01, fit_intercept=fit_intercept))
