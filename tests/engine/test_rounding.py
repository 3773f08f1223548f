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


def classes(seed, n=200, p=5, k=2):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, (X @ rng.standard_normal((p, k)) + rng.gumbel(size=(n, k))).argmax(axis=1)


@pytest.mark.parametrize("size", [1e9, 1e20])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("loss", ["logistic", "squared_hinge", "multinomial", "poisson"])
def test_a_huge_entry_that_costs_nothing_changes_nothing(loss, l1_ratio, size):
    X, y = classes(15, k=3 if loss == "multinomial" else 2)
    options = {"loss": loss, "l1_ratio": l1_ratio}
    without = riata.solve(X, y, 0.005, **options)
    first = np.atleast_2d(without.coef)[:, 0]
    entry = size if loss == "multinomial" else -size * np.sign(first[0])
    X, y = np.r_[X, [[entry, 0, 0, 0, 0]]], np.r_[y, first.argmax()]
    fit = riata.solve(X, y, 0.005 * 200 / 201, **options)
    np.testing.assert_allclose(fit.coef, without.coef, atol=5e-3)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_unpenalised_powers_give_the_fit_of_an_orthogonal_basis(loss):
    rng = np.random.default_rng(1)
    age, others = rng.uniform(20, 70, 500), rng.normal(size=(500, 4))
    y = 2 * np.sin(age / 4) + others[:, 0] + rng.logistic(size=500)
    y, factors = y > 0 if loss == "logistic" else y, np.r_[np.zeros(9), np.ones(4)]
    bases = np.vander(age, 10, increasing=True), np.polynomial.legendre.legvander(age / 25 - 1.8, 9)
    raw, orthogonal = (
        riata.solve(np.c_[basis[:, 1:], others], y, 0.01, loss=loss, penalty_factor=factors)
        for basis in bases
    )
    assert raw.objective == pytest.approx(orthogonal.objective, abs=1e-6 * raw.null_objective)


def test_a_row_that_two_huge_entries_share_hides_no_feature():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    X[0, :2] = 1e13
    y = X[:, 0] - X[:, 1] + X[:, 2] + 0.1 * rng.normal(size=600)
    with warnings.catch_warnings(action="ignore", category=riata.ConvergenceWarning):
        fit = riata.solve(X, y, 1e-4)
    assert fit.objective - fit.dual_gap <= Oracle(X, y, 1e-4).precise_objective([1, -1, 1], 0)


@pytest.mark.parametrize("delta", [1, 1e-3])
def test_huber_with_no_row_near_the_fit_at_first(delta):
    rng = np.random.default_rng(2)
    X = rng.standard_normal((200, 3))
    y = 1e4 * (X[:, 0] + 0.3 * rng.standard_normal(200))
    options = {"l1_ratio": 0.5, "loss": "huber", "huber_delta": delta}
    fit, oracle = riata.solve(X, y, 1e-3 * delta, **options), Oracle(X, y, 1e-3 * delta, **options)
    assert oracle.objective(fit.coef, fit.intercept) - oracle.optimum <= 1e-6 * fit.null_objective


@pytest.mark.parametrize("seed", range(10))
def test_one_separable_class_of_three_is_reported(seed):
    X, y = classes(seed, k=3)
    X[:, 0] += 20 * (y == 1)
    with pytest.warns(riata.ConvergenceWarning, match="No minimiser"):
        riata.solve(X, y, 0, loss="multinomial")


def test_a_class_that_a_fold_lacks_leaves_the_fit_of_the_others():
    X, y = classes(0, 150, 6, 3)
    y[0] = 7
    folds, options = [(np.arange(1, 100), np.arange(100, 150))], {"loss": "multinomial"}
    cv = riata.cross_validate(X, y, alphas=[0.02], cv=folds, scoring="mae", **options)
    alone = riata.solve(X[1:100], y[1:100], 0.02, **options).predict_proba(X[100:])
    assert cv.mean_error[0] == pytest.approx(1 - alone[np.arange(50), y[100:]].mean(), abs=0.01)
