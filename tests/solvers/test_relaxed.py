"""The relaxed lasso, and cross-validation of every form that has two stages."""

import pickle

import numpy as np
import pytest
from oracle import Oracle
from scipy import sparse
from test_constrained import case

import riata

FOLDS = np.arange(60) % 3


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("gamma", [0, 0.3, 1])
@pytest.mark.parametrize("p", [12, 150])
def test_relax_mixes_in_least_squares(p, gamma, layout):
    X, y, _ = case("plain", p)
    lasso = riata.solve(X, y, 0.3)
    design = np.c_[X[:, lasso.support], np.ones(60)]
    expected = gamma * lasso.predict(X) + (1 - gamma) * design @ np.linalg.lstsq(design, y)[0]
    fit = riata.relax(lasso, layout(X), y, gamma=gamma)
    np.testing.assert_allclose(fit.predict(X), expected, atol=1e-8)
    np.testing.assert_array_equal(fit.support, lasso.support)
    assert fit.objective == pytest.approx(np.mean((y - expected) ** 2) / 2)
    assert fit.converged


@pytest.mark.parametrize(
    "name",
    ["standardize", "weights", "positive", "logistic", "poisson", "multinomial", "multi_task"],
)
def test_the_refit_is_optimal_on_the_support(name):
    X, y, options = case(name, 12)
    lasso = riata.solve(X, y, riata.alpha_max(X, y, **options) / 3, **options)
    again = {key: options[key] for key in ("sample_weight", "offset", "bounds") if key in options}
    fit = riata.relax(lasso, X, y, **again)
    oracle = Oracle(X[:, lasso.support], y, 0, **options)
    assert set(fit.support) <= set(lasso.support)
    objective = oracle.objective(fit.coef[..., lasso.support], fit.intercept)
    assert objective == pytest.approx(oracle.optimum, rel=1e-6)


def test_each_target_keeps_its_own_support():
    X, Y, _ = case("multi_task", 12)
    for alpha in (0.5, 100):
        lasso = riata.solve(X, Y, alpha)
        fit = riata.relax(lasso, X, Y)
        np.testing.assert_array_equal(fit.coef != 0, lasso.coef != 0)
        np.testing.assert_allclose(fit.predict(X).mean(axis=0), Y.mean(axis=0))


def test_relax_refuses_what_does_not_match():
    X, y, _ = case("plain", 12)
    fit = riata.solve(X, y, 0.1)
    with pytest.raises(TypeError, match="fit"):
        riata.relax(fit.coef, X, y)
    with pytest.raises(ValueError, match="features"):
        riata.relax(fit, X[:, 1:], y)
    with pytest.raises(ValueError, match="gamma"):
        riata.relax(fit, X, y, gamma=2)
    with pytest.raises(ValueError, match="offset"):
        riata.relax(riata.solve(X, y, 0.1, offset=y / 2), X, y)


def by_hand(X, y, alpha, relax=None, **options):
    fit = (riata.solve_penalized if "penalty" in options else riata.solve)(X, y, alpha, **options)
    return fit if relax is None else riata.relax(fit, X, y, gamma=relax)


@pytest.mark.parametrize("p", [12, 150])
@pytest.mark.parametrize(
    "form",
    [
        {"penalty": "mcp", "gamma": 30},  # nearly convex, so that the start does not matter
        {"penalty": "mcp", "solver": "fista"},
        {"penalty": "scad", "gamma": 30},
        {"penalty": "adaptive"},
        {"penalty": "bridge", "q": 0.5},
        {"penalty": "bridge", "q": 1.5},
        {"relax": 0},
        {"relax": 0.4, "l1_ratio": 0.8},
        {"relax": 0.5, "penalty": "adaptive"},
    ],
    ids=str,
)
def test_every_stage_is_fitted_inside_each_fold(form, p):
    X, y, _ = case("plain", p)
    form = form | {"standardize": True, "tol": 1e-8}
    cv = riata.cross_validate(X, y, alphas=4, eps=0.1, cv=FOLDS, **form)
    for i, k in np.ndindex(4, 3):
        fit = by_hand(X[k != FOLDS], y[k != FOLDS], cv.alphas[i], **form)
        error = np.mean((y - fit.predict(X))[k == FOLDS] ** 2)
        assert cv.fold_errors[i, k] == pytest.approx(error, rel=1e-5)
    np.testing.assert_allclose(cv.best.coef, by_hand(X, y, cv.alpha_min, **form).coef, atol=1e-6)
    assert np.abs(cv.path[0].coef).max() < 0.05


def test_the_best_gamma_wins():
    X, y, _ = case("plain", 150)
    cv = pickle.loads(pickle.dumps(riata.cross_validate(X, y, alphas=15, eps=0.05, relax=True)))
    errors = {gamma: each.mean_error.min() for gamma, each in cv.by_relax.items()}
    assert sorted(errors) == [0, 0.25, 0.5, 0.75, 1]
    assert cv.relax == min(errors, key=errors.get) < 1
    lasso = riata.cross_validate(X, y, alphas=15, eps=0.05)
    np.testing.assert_allclose(cv.by_relax[1].fold_errors, lasso.fold_errors)
    np.testing.assert_allclose(cv.by_relax[1].train_error, lasso.train_error)


@pytest.mark.parametrize("form", [{"penalty": "mcp", "gamma": 20}, {"relax": [0, 0.5]}])
def test_another_loss_with_more_folds_than_one_batch(form):
    X, y, options = case("poisson", 6)
    cv = riata.cross_validate(X, y, alphas=3, eps=0.1, cv=30, **form, **options)
    assert cv.fold_errors.shape == (3, 30)
    assert cv.mean_error.min() < cv.mean_error[0]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"gamma": 3}, "gamma"),
        ({"relax": 2}, "relax"),
        ({"relax": 0, "l1_ratio": [0, 1]}, "l1_ratio"),
        ({"penalty": "mcp", "max_features": 3}, "max_features"),
    ],
)
def test_cross_validation_refusals(arguments, named):
    X, y, _ = case("plain", 12)
    with pytest.raises(ValueError, match=named):
        riata.cross_validate(X, y, **arguments)


@pytest.mark.parametrize(
    ("name", "value"), [("sample_weight", np.arange(40.0)), ("bounds", (0, 1))]
)
def test_relax_asks_for_what_a_fit_does_not_keep(name, value):
    X = np.random.default_rng(0).standard_normal((40, 2))
    y = 2 * X[:, 0] + X[:, 1] + X[:, 0] ** 2
    fit = riata.solve(X, y, 0.01, **{name: value})
    with pytest.raises(ValueError, match=name):
        riata.relax(fit, X, y)
    for given in ({name: value}, {name: None}):
        expected = riata.solve(X, y, 0, **given).coef
        np.testing.assert_allclose(riata.relax(fit, X, y, **given).coef, expected, atol=1e-6)
