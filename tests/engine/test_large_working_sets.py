"""What only large working sets and long-tailed columns reach, held to the optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import Oracle
from problems import long_indices, random_response
from scipy import sparse

import riata


def long_tailed(rng, n=400, p=2500):
    """Like text: a few long columns, and many with one or two entries."""
    columns = (p ** rng.random(30 * n)).astype(int) - 1
    rows = rng.integers(0, n, len(columns))
    X = sparse.csc_array((rng.exponential(size=len(rows)), (rows, columns)), (n, p))
    return X[:, rng.permutation(p)]


def assert_optimal(path, X, y, every=4, **options):
    for fit in list(path)[::-every]:
        oracle = Oracle(X, y, fit.alpha, **options)
        penalised = oracle.l1 > 0
        assert fit.objective == pytest.approx(oracle.objective(fit.coef, fit.intercept))
        violations = oracle.violations(fit.coef, fit.intercept)
        assert np.all(violations[penalised] <= 0.01 * oracle.l1[penalised])


OPTIONS = [
    lambda rng, n, p: {},
    lambda rng, n, p: {"fit_intercept": False, "l1_ratio": 0.5},
    lambda rng, n, p: {"sample_weight": rng.exponential(size=n) ** 3 * (rng.random(n) < 0.9)},
    lambda rng, n, p: {"penalty_factor": np.exp(rng.normal(size=p))},
    lambda rng, n, p: {"standardize": True, "bounds": (0, np.inf)},
]


@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
@pytest.mark.parametrize("seed", range(len(OPTIONS)))
def test_no_short_column_is_wrongly_left_out(seed, loss):
    rng = np.random.default_rng(seed)
    X = long_tailed(rng)
    signal = X @ (rng.normal(size=X.shape[1]) * (rng.random(X.shape[1]) < 0.05))
    y = random_response(rng, (signal / signal.std())[:, None], loss).ravel()
    options = {"loss": loss} | OPTIONS[seed](rng, *X.shape)
    stored = [X, X.tocsr(), long_indices(X.copy())][seed % 3]
    path = riata.path(stored, y, alphas=40, eps=0.03, **options)
    assert_optimal(path, X, y, **options)
    alone = riata.solve(stored, y, path.alphas[-1], **options)
    assert_optimal([alone], X, y, **options)


def test_a_column_of_one_entry_enters_as_soon_as_its_row_demands():
    """Its score is exactly the bound that rules short columns out."""
    rng = np.random.default_rng(0)
    X = long_tailed(rng)
    y = X @ (rng.random(X.shape[1]) < 0.01) + rng.normal(size=X.shape[0])
    X = sparse.block_diag([X, [[3.0]]], "csc")
    y = np.r_[y, 30]
    path = riata.path(X, y, eps=0.03)
    assert X.shape[1] - 1 in path[-1].support
    assert_optimal(path, X, y, every=1)


@pytest.mark.parametrize("store", [np.array, sparse.csc_array])
@pytest.mark.parametrize(
    "options",
    [{}, {"loss": "logistic"}, {"loss": "multinomial"}, {"multi_task": True}, {"solver": "fista"}],
    ids=str,
)
def test_gram_matrices_too_large_to_be_squares(store, options):
    rng = np.random.default_rng(1)
    X = rng.normal(1, 1, (500, 900)) * (rng.random((500, 900)) < 0.04)
    X[:, 5], X[:, 6] = 3, X[:, 7]
    outputs = {"multinomial": 5}.get(options.get("loss"), 1 + ("multi_task" in options))
    signal = X @ rng.normal(size=(900, outputs)) / 4
    y = random_response(rng, signal, options.get("loss", "squared")).squeeze()
    path = riata.path(store(X), y, alphas=25, eps=0.03, **options)
    assert len(path[-1].support) > 200
    assert_optimal(path, X, y, **{name: options[name] for name in options if name != "solver"})


def test_folds_that_share_their_gram_sums_equal_separate_fits():
    rng = np.random.default_rng(2)
    X = long_tailed(rng, 1500, 3000)
    y, fold = X @ rng.normal(size=3000) + rng.normal(size=1500), np.arange(1500) % 6
    options = {"l1_ratio": 0.5, "tol": 1e-7}
    cv = riata.cross_validate(X, y, alphas=30, eps=1e-3, cv=fold, **options)
    assert len(cv.path[-1].support) > 400
    for k in range(6):
        path = riata.path(X[fold != k], y[fold != k], alphas=cv.alphas, **options)
        errors = (path.predict(X[fold == k]) - y[fold == k, None]) ** 2
        assert_allclose(cv.fold_errors[:, k], errors.mean(axis=0), rtol=1e-3)


@pytest.mark.parametrize("seed", [*range(12), 33, 42])
def test_near_twins_and_old_weights_do_not_hide_an_error_along_a_path(seed):
    """Smooth spectra and separable classes: one step an alpha, with a curvature that falls fast."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50, 6)) @ rng.normal(size=(6, 300)).cumsum(axis=1)
    X = (X + 0.05 * rng.normal(size=X.shape)) / X.std(axis=0)
    y = X[:, 100] - X[:, 200] > 0
    path = riata.path(X, y, loss="logistic", eps=0.02)
    tight = riata.path(X, y, loss="logistic", eps=0.02, tol=1e-8)
    assert np.max(path.objectives - tight.objectives) <= 5e-7 * path.null_objective


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_predicted_images_do_not_drift_along_a_long_path(loss):
    """Bounds hold the logistic fit still, and the lasso's columns are too short for a Gram."""
    rng = np.random.default_rng(0)
    if loss == "logistic":
        X, options = rng.normal(size=(200, 5)), {"bounds": (-0.05, 0.05)}
    else:
        X, options = sparse.random_array((3000, 6500), density=5e-4, rng=rng).tocsc(), {}
    y = X @ rng.normal(size=X.shape[1]) + 0.1 * rng.normal(size=X.shape[0])
    y = y > 0 if loss == "logistic" else y
    path = riata.path(X, y, loss=loss, alphas=600, **options)
    eta = path.predict_linear(X)
    losses = np.logaddexp(0, eta) - y[:, None] * eta if y.dtype == bool else (eta.T - y).T ** 2 / 2
    objectives = losses.mean(axis=0) + path.alphas * abs(path.coefs).sum(axis=1)
    assert_allclose(path.objectives, objectives, rtol=1e-11)


@pytest.mark.parametrize("place", [0, 250])
@pytest.mark.parametrize("advantage", [1e-4, 1e-3])
def test_a_tiny_coefficient_that_should_replace_its_twin_is_not_overlooked(advantage, place):
    """The twin is a longer copy, so it does the same for less penalty. It starts near zero."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 250))
    y = X @ np.r_[20, rng.choice([-1, 1], 249)] + rng.normal(size=1500)
    start = np.insert(riata.solve(X, y, 0.5, tol=1e-10).coef, place, 1e-6)
    twin = X[:, 0] * (1 + advantage)
    fit = riata.solve(np.insert(X, place, twin, axis=1), y, 0.5, coef_init=start, solver="cd")
    best = riata.solve(np.c_[twin, X[:, 1:]], y, 0.5, tol=1e-10)
    assert len(best.support) > 192
    assert fit.objective - best.objective <= 1e-6 * fit.null_objective
