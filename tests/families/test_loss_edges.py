"""What each loss means, and the data at the edge of its domain."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle
from problems import random_matrix, random_response, random_signal
from promise import assert_promise
from scipy import sparse, special

import riata

CLASSIFIERS = ["logistic", "squared_hinge", "multinomial"]
both_solvers = pytest.mark.parametrize("solver", ["auto", "fista"])

rng = np.random.default_rng(0)
X = random_matrix(rng, 80, 6)
SIGNAL = random_signal(rng, X, 3)
y, LATER = SIGNAL[:, 0], random_response(rng, SIGNAL, "logistic")[:, 0] == "yes"
COUNTS = random_response(rng, SIGNAL, "poisson")[:, 0]
LABELS = np.array(["ant", "bee", "cat"])[random_response(rng, SIGNAL, "multinomial")]


@pytest.mark.parametrize("loss", CLASSIFIERS)
@pytest.mark.parametrize("container", [np.array, list, pd.Series, pd.Categorical])
@pytest.mark.parametrize("labels", [("ham", "spam"), (-1, 1), (3.5, 7.0), (False, True)])
def test_any_two_labels_give_one_model(loss, container, labels):
    fit = riata.solve(X, container(np.take(labels, LATER).tolist()), 0.02, loss=loss)
    expected = riata.solve(X, LATER * 1, 0.02, loss=loss)
    assert_array_equal(fit.classes, labels)
    assert_array_equal(fit.coef, expected.coef)
    assert_array_equal(fit.predict(X), np.take(labels, expected.predict(X)))


def test_logistic_predictions():
    fit = riata.solve(X, LATER, 0.02, loss="logistic")
    eta = X @ fit.coef + fit.intercept
    assert_allclose(fit.predict_linear(X), eta)
    assert_allclose(fit.predict_proba(X), special.expit(np.outer(eta, [-1, 1])))
    assert_array_equal(fit.predict(X), eta > 0)
    assert_allclose(fit.predict_proba(X * 1e6).sum(axis=1), 1)


def test_multinomial_predictions():
    path = riata.path(X, LABELS, alphas=4, eps=0.05, loss="multinomial")
    fit = path[-1]
    eta = X @ fit.coef.T + fit.intercept
    assert_allclose(path.intercepts.sum(axis=1), 0, atol=1e-12)
    assert_allclose(fit.predict_proba(X), special.softmax(eta, axis=1))
    assert_array_equal(fit.predict(X), fit.classes[eta.argmax(axis=1)])
    assert_array_equal(path.predict(X)[:, -1], fit.predict(X))


def test_exposure_is_the_exponential_of_an_offset():
    exposure = np.linspace(0.1, 5, len(X))
    fit = riata.solve(X, COUNTS, 0.02, loss="poisson", exposure=exposure)
    same = riata.solve(X, COUNTS, 0.02, loss="poisson", offset=np.log(exposure))
    assert_allclose(fit.coef, same.coef)
    expected = exposure * np.exp(X @ fit.coef + fit.intercept)
    assert_allclose(fit.predict(X, exposure=exposure), expected)
    with pytest.raises(ValueError, match="offset"):
        fit.predict(X)


def test_the_default_huber_delta_is_robust():
    wild = np.where(np.arange(len(y)) < 4, 1e9, y)
    fit = riata.solve(X, wild, 0.02, loss="huber", tol=1e-12)
    delta = fit.huber_delta
    tame = riata.solve(X, np.minimum(wild, 100), 0.02, loss="huber", huber_delta=delta, tol=1e-9)
    assert_allclose(fit.coef, tame.coef, atol=1e-3)


def test_huber_with_a_wide_delta_is_the_squared_loss():
    fit = riata.solve(X, y, 0.02, loss="huber", huber_delta=1e3, tol=1e-9)
    assert_allclose(fit.coef, riata.solve(X, y, 0.02).coef, atol=1e-6)


@both_solvers
@pytest.mark.parametrize("unit", [1e-12, 1e12, 1e100])
def test_the_size_of_counts_changes_only_the_intercept(solver, unit):
    plain = riata.solve(X, COUNTS, 0.02, loss="poisson", tol=1e-9)
    scaled = riata.solve(X, COUNTS * unit, 0.02 * unit, loss="poisson", solver=solver, tol=1e-9)
    assert_allclose(scaled.coef, plain.coef, atol=1e-5)
    assert_allclose(scaled.intercept, plain.intercept + np.log(unit), atol=1e-5)


@both_solvers
@pytest.mark.parametrize("loss", [*CLASSIFIERS, "poisson"])
def test_a_start_with_huge_margins_does_not_overflow(solver, loss):
    oracle = Oracle(X, LATER * 1, 0.02, loss=loss)
    start = np.random.default_rng(1).normal(0, 1000, oracle.shape).squeeze()
    fit = riata.solve(X, LATER * 1, 0.02, loss=loss, solver=solver, coef_init=start)
    assert_promise(fit, oracle)


@both_solvers
@pytest.mark.parametrize("loss", CLASSIFIERS)
def test_a_row_far_from_the_others(solver, loss):
    far = X * np.where(np.arange(len(X)) == 5, 1e4, 1)[:, None]
    fit = riata.solve(far, LATER, 0.02, loss=loss, solver=solver)
    assert_promise(fit, Oracle(far, LATER, 0.02, loss=loss))


@both_solvers
@pytest.mark.parametrize("loss", CLASSIFIERS)
def test_separable_classes_have_a_penalised_optimum(solver, loss):
    fit = riata.solve(X, X[:, 0] > 0, 1e-5, loss=loss, solver=solver)
    assert_promise(fit, Oracle(X, X[:, 0] > 0, 1e-5, loss=loss))
    assert_array_equal(fit.predict(X), X[:, 0] > 0)


@both_solvers
@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
@pytest.mark.parametrize("options", [{"alpha": 0}, {"alpha": 0.1, "penalty_factor": np.arange(6)}])
def test_separable_classes_have_no_unpenalised_optimum(solver, loss, options):
    with pytest.warns(riata.ConvergenceWarning, match="separable"):
        fit = riata.solve(X, X[:, 0] > 0, loss=loss, solver=solver, **options)
    assert_array_equal(fit.predict(X), X[:, 0] > 0)
    assert np.isfinite(fit.dual_gap)


@both_solvers
@pytest.mark.parametrize("loss", [*CLASSIFIERS, "poisson", "huber"])
def test_overlapping_classes_and_counts_need_no_penalty(solver, loss):
    options = {"loss": loss} | ({"huber_delta": 0.3} if loss == "huber" else {})
    fit = riata.solve(sparse.csr_array(X), LATER * 1, 0, solver=solver, **options)
    assert_promise(fit, Oracle(X, LATER * 1, 0, **options))


def test_groups_of_one_are_the_lasso():
    fit = riata.solve(X, y, 0.05, feature_groups=list("fedcba"), tol=1e-9)
    assert_allclose(fit.coef, riata.solve(X, y, 0.05).coef, atol=1e-6)


def test_a_block_is_all_in_or_all_out():
    groups = np.array(["a", "b", "c", "a", "b", "c"])
    for fit in riata.path(X, SIGNAL, alphas=10, eps=0.01, feature_groups=groups, multi_task=True):
        assert_array_equal(fit.coef != 0, np.tile(np.isin(groups, groups[fit.support]), (3, 1)))


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        *[(["a"] * 80, {"loss": loss}, "y has only one class") for loss in CLASSIFIERS],
        (LATER, {"loss": "logistic", "sample_weight": LATER}, "y has only one class"),
        (LABELS, {"loss": "logistic"}, "y has 3 classes.*multinomial"),
        (y, {"loss": "multinomial"}, "y .* continuous"),
        ([np.nan, *map(str, LABELS[1:])], {"loss": "multinomial"}, "y has missing labels"),
        ([None, *LABELS[1:]], {"loss": "multinomial"}, "y has missing labels"),
        ([np.nan, *LATER[1:]], {"loss": "logistic"}, "y contains NaN"),
        (0 * y, {"loss": "poisson"}, "y is zero in every row"),
        (y, {"loss": "poisson"}, "y must not be negative"),
        (COUNTS, {"loss": "poisson", "exposure": 0}, "exposure"),
        (y, {"exposure": 1}, "exposure"),
        (y, {"loss": "huber", "huber_delta": 0}, "huber_delta"),
        (y, {"huber_delta": 1}, "huber_delta"),
        (y, {"feature_groups": [0, 1]}, "feature_groups"),
        (y, {"feature_groups": [0, 0, 1, 1, 2, np.nan]}, "feature_groups"),
        (y, {"feature_groups": [0, 0, 1, 1, 2, 2], "penalty_factor": np.ones(6)}, "penalty_factor"),
        (y, {"feature_groups": [0, 0, 1, 1, 2, 2], "bounds": (0, 1)}, "bounds"),
        (SIGNAL, {"multi_task": "yes"}, "multi_task"),
    ],
)
def test_what_cannot_be_fitted_gets_a_clear_error(target, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        riata.solve(X, target, 0.02, **options)


def test_the_intercept_is_solved_when_no_coefficient_can_move():
    rng = np.random.default_rng(9)
    X = rng.normal(size=(30, 60))
    y = 2 * X[:, 0] + rng.normal(size=30) > 0
    factor = np.r_[0, np.ones(59)]
    fit = riata.solve(
        X, y, 0.65, loss="logistic", penalty_factor=factor, bounds=(-0.1, 0.3), tol=1e-9
    )
    assert fit.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=1e-8)


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_dual_ascent_converges_on_long_rows_under_a_weak_penalty(loss):
    """As on raw word counts, a row's step can start far out, where the loss has no curvature."""
    rng = np.random.default_rng(0)
    X = rng.poisson(60 / np.arange(10, 1010), (200, 1000)) * 3.0
    y = rng.integers(3 if loss == "multinomial" else 2, size=200)
    options = {"loss": loss, "l1_ratio": 0}
    fit = riata.solve(X, y, 1 / 200, solver="dual", max_iter=2000, **options)
    rival = riata.solve(X, y, 1 / 200, solver="lbfgs", **options)
    assert fit.objective == pytest.approx(rival.objective, abs=2e-6)
