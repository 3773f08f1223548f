"""The gamma loss through each public function. test_losses.py gives it every option."""

import io
import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import KINKED, LOSSES, Oracle
from promise import assert_promise
from scipy.sparse.linalg import aslinearoperator
from sklearn.linear_model import GammaRegressor
from sklearn.metrics import mean_gamma_deviance

import riata
from riata import _families

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 8))
y = rng.gamma(4, np.exp(1 + X[:, :3] @ [0.6, -0.5, 0.4]) / 4)
EXPOSURE = rng.uniform(0.2, 3, 200)
GAMMA = {"loss": "gamma"}
TIGHT = {"loss": "gamma", "tol": 1e-10}


def test_the_oracle_states_every_loss():
    assert {*LOSSES, *KINKED, "cox"} == set(_families.LOSSES)  # which is in survival.py


def test_exposure_multiplies_the_mean():
    fit = riata.solve(X, y * EXPOSURE, 0.05, exposure=EXPOSURE, **TIGHT)
    plain = riata.solve(X, y, 0.05, **TIGHT)
    assert_allclose(plain.predict(X), np.exp(X @ plain.coef + plain.intercept))
    assert_allclose(fit.predict(X, exposure=EXPOSURE), EXPOSURE * plain.predict(X), rtol=1e-6)


@pytest.mark.parametrize("solver", ["auto", "fista"])
@pytest.mark.parametrize("unit", [1e-145, 1e-9, 1e9, 1e145])
def test_the_units_of_y_move_only_the_intercept(unit, solver):
    plain, fit = (riata.solve(X, each, 0.05, solver=solver, **TIGHT) for each in (y, y * unit))
    assert_allclose(fit.coef, plain.coef, atol=1e-5)
    assert fit.intercept - np.log(unit) == pytest.approx(plain.intercept, abs=1e-5)


@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_units_of_y_change_no_choice_of_alpha(unit, l1_ratio):
    options = {"alphas": 8, "cv": 3, "l1_ratio": l1_ratio, **GAMMA}
    plain, cv = (riata.cross_validate(X, each, **options) for each in (y, y * unit))
    assert_allclose(cv.path.alphas, plain.path.alphas)
    assert_allclose(cv.mean_error, plain.mean_error, rtol=1e-3)
    assert cv.path.select("bic").alpha == pytest.approx(plain.path.select("bic").alpha)


@pytest.mark.parametrize("unit", [1, 7e5])
@pytest.mark.parametrize("spread", [1e-3, 1e-5, 1e-7])
def test_nearly_constant_y_is_least_squares_on_its_logarithm(spread, unit):
    fit = riata.solve(X, unit * y**spread, 0.05 * spread, **GAMMA)
    assert fit.converged
    assert_allclose(fit.coef / spread, riata.solve(X, np.log(y), 0.05).coef, atol=2e-3)


@pytest.mark.parametrize("value", [1, 0.1, 3e40])
def test_constant_y_is_the_intercept(value):
    fit = riata.path(X, np.full(200, value), alphas=3, **GAMMA)[-1]
    assert fit.converged
    assert_allclose(fit.predict(X), value)


@pytest.mark.parametrize("solver", ["auto", "fista"])
@pytest.mark.parametrize("wild", [1e-200, 1e-12, 1e12])
def test_one_wild_y(wild, solver):
    target = np.append(y[1:], wild)
    fit = riata.solve(X, target, 0.05, solver=solver, **GAMMA)
    assert_promise(fit, Oracle(X, target, 0.05, **GAMMA))


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_no_intercept_far_from_y(unit):
    ones, options = np.c_[X, np.ones(200)], {"fit_intercept": False, **GAMMA}
    fit = riata.solve(ones, y * unit, 0.05, **options)
    assert fit.converged
    assert fit.objective < fit.null_objective


@pytest.mark.parametrize("value", [0, -1])
@pytest.mark.parametrize(
    "call",
    [
        lambda y: riata.solve(X, y, 0.1, **GAMMA),
        lambda y: riata.cross_validate(X, y, **GAMMA),
        lambda y: riata.solve_stochastic(X, y, 0.1, **GAMMA),
        lambda y: riata.solve(da.from_array(X, (50, 8)), da.from_array(y, 50), 0.1, **GAMMA),
        lambda y: riata.GLMRegressor(0.1, **GAMMA).fit(X, y),
    ],
)
def test_y_must_be_positive(call, value):
    with pytest.raises(ValueError, match="y must be greater than 0"):
        call(np.append(y[1:], value))


def test_cross_validation_scores_the_deviance():
    train, test = np.arange(120), np.arange(120, 200)
    folds = [(train, test), (test, train)]
    cv = riata.cross_validate(X, y, alphas=[0.1, 0.01], cv=folds, **TIGHT)
    for alpha, error in zip([0.1, 0.01], cv.mean_error, strict=True):
        predicted = np.empty(200)
        for rows, held in folds:
            predicted[held] = riata.solve(X[rows], y[rows], alpha, **TIGHT).predict(X[held])
        assert error == pytest.approx(mean_gamma_deviance(y, predicted), rel=1e-5)


@pytest.mark.parametrize("shape", [2, 2000])
def test_select_finds_the_support_at_any_dispersion(shape):
    target = np.random.default_rng(1).gamma(shape, np.exp(X[:, :3] @ [0.6, -0.5, 0.4]) / shape)
    support = riata.path(X, target, **GAMMA).select("bic").support.tolist()
    assert support[:3] == [0, 1, 2]
    assert len(support) <= 5


def test_relax_refits_the_support():
    fit = riata.solve(X, y, 0.15, **GAMMA)
    coef, _ = Oracle(X[:, fit.support], y, 0, **GAMMA).solution
    assert_allclose(riata.relax(fit, X, y, tol=1e-10).coef[fit.support], coef[0], atol=1e-5)


@pytest.mark.parametrize("penalty", ["mcp", "scad"])
def test_a_concave_penalty_leaves_large_coefficients_unshrunk(penalty):
    fit = riata.solve_penalized(X, y, 0.1, penalty=penalty, **TIGHT)
    assert fit.support.tolist() == [0, 1, 2]
    assert_allclose(fit.coef[:3], Oracle(X[:, :3], y, 0, **GAMMA).solution[0][0], atol=1e-4)


def test_the_constrained_form_meets_the_lasso():
    lasso = riata.solve(X, y, 0.05, **TIGHT)
    fit = riata.solve_constrained(X, y, np.abs(lasso.coef).sum(), **TIGHT)
    assert_allclose(fit.coef, lasso.coef, atol=1e-4)


@pytest.mark.parametrize("unit", [1, 1e-30, 1e30])
def test_stochastic_steps_reach_the_optimum(unit):
    fit = riata.solve_stochastic(X, y * unit, 0.05, **GAMMA)
    oracle = Oracle(X, y * unit, 0.05, **GAMMA)
    assert fit.converged
    assert oracle.objective(fit.coef, fit.intercept) - oracle.optimum <= fit.dual_gap + 1e-12


def test_the_estimator_matches_scikit_learn():
    ours = riata.GLMRegressor(0.1, l1_ratio=0, **TIGHT).fit(X, y, sample_weight=EXPOSURE)
    theirs = GammaRegressor(alpha=0.1, tol=1e-10).fit(X, y, sample_weight=EXPOSURE)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-5)
    assert riata.GLMRegressor(alphas=5, **GAMMA).fit(X, y).score(X, y) > 0.4


@pytest.mark.parametrize("wrap", [aslinearoperator, lambda X: da.from_array(X, (50, 4))])
def test_operators_and_dask(wrap):
    fit = riata.solve(wrap(X), y, 0.05, exposure=EXPOSURE, **GAMMA)
    assert_promise(fit, Oracle(X, y, 0.05, exposure=EXPOSURE, **GAMMA))
    assert_allclose(np.asarray(fit.predict(wrap(X), exposure=1)), fit.predict(X, exposure=1))


def test_a_saved_fit_predicts_the_same():
    fit, stream = riata.solve(X, y, 0.05, **GAMMA), io.BytesIO()
    fit.save(stream)
    for copy in (riata.load(io.BytesIO(stream.getvalue())), pickle.loads(pickle.dumps(fit))):
        assert_array_equal(copy.predict(X), fit.predict(X))
        assert "gamma" in repr(copy)
