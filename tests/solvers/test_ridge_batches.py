"""Ridge with many targets at once, and from a Gram matrix that is summed in float32."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

import riata
from riata._solvers.ridge.mixed import MixedDecomposition


def by_least_squares(X, Y, alpha, weights=None, fit_intercept=True):
    """The coefficients, intercepts and objectives, from the system with rows for the penalty."""
    weights = np.ones(len(X)) if weights is None else weights
    s, p = weights / weights.sum(), X.shape[1]
    x_means, y_means = s @ X * fit_intercept, s @ Y * fit_intercept
    A = np.r_[(X - x_means) * np.sqrt(s)[:, None], np.sqrt(alpha) * np.eye(p)]
    B = np.r_[(Y - y_means) * np.sqrt(s)[:, None], np.zeros((p, Y.shape[1]))]
    coefs = np.linalg.lstsq(A, B)[0]
    return coefs.T, y_means - x_means @ coefs, ((A @ coefs - B) ** 2).sum(axis=0) / 2


def problem(n, p, n_targets):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) * (rng.random((n, p)) < 0.5) + np.eye(p)[0]
    return X, X @ rng.standard_normal((p, n_targets)) + rng.standard_normal((n, n_targets)) + 1


@pytest.mark.parametrize("shape", [(90, 12), (20, 50), (8, 70)])
@pytest.mark.parametrize("kind", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("case", ["plain", "weights", "no intercept", "large means", "svd", "cg"])
def test_many_targets(shape, kind, case):
    X, Y = problem(*shape, 270 if case == "cg" else 800)
    Y[:, -1] = 3
    weights = np.arange(len(X)) % 3 * 1.0 if case == "weights" else None
    if case == "large means":
        X, Y = X + 1e3 * (np.arange(X.shape[1]) == 1), Y + 1e5
    options = {"sample_weight": weights, "fit_intercept": case != "no intercept", "tol": 1e-10}
    options["solver"] = case if case in ("svd", "cg") else "auto"
    fit = riata.solve(kind(X), Y, 0.1, l1_ratio=0, **options)
    coefs, intercepts, objectives = by_least_squares(X, Y, 0.1, weights, options["fit_intercept"])
    np.testing.assert_allclose(fit.coef, coefs, atol=1e-7)
    np.testing.assert_allclose(fit.intercept, intercepts, rtol=1e-7, atol=1e-7)
    np.testing.assert_allclose(fit.objective, objectives, rtol=1e-9, atol=1e-15)
    assert fit.converged.all()


def test_threads_do_not_change_the_bits():
    X, Y = problem(60, 10, 1100)
    one, many = (riata.solve(X, Y, 0.1, l1_ratio=0, n_threads=k).coef for k in (1, 3))
    np.testing.assert_array_equal(one, many)


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "inf"), (1e160, "squares")])
def test_one_bad_value_among_many_targets(value, word):
    X, Y = problem(90, 5, 800)
    Y[40, 700] = value
    with pytest.raises(ValueError, match=word):
        riata.solve(X, Y, 0.1, l1_ratio=0)


def test_many_targets_are_not_copied():
    X, Y = problem(400, 10, 2000)
    riata.solve(X, Y, 0.1, l1_ratio=0, n_threads=1)
    tracemalloc.start()
    riata.solve(X, Y, 0.1, l1_ratio=0, n_threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Y.nbytes / 2


@pytest.mark.parametrize("shape", [(300, 12), (100, 150)])
@pytest.mark.parametrize("per_target", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_ridge_cv_agrees_with_scikit_learn(shape, per_target, weighted):
    X, Y = problem(*shape, 900)
    weights = 1.0 + np.arange(len(X)) % 3 if weighted else None
    ours, theirs = (
        each.RidgeCV([3, 0.3, 100, 1], alpha_per_target=per_target).fit(X, Y, weights)
        for each in (riata, linear_model)
    )
    for name in ("alpha_", "best_score_", "coef_", "intercept_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-8, 1e-9)


@pytest.fixture
def refined(monkeypatch):
    """The answers that come from float32."""
    answers, solve = [], MixedDecomposition.solve

    def recorded(*arguments):
        answers.append(solve(*arguments))
        return answers[-1]

    monkeypatch.setattr(MixedDecomposition, "solve", recorded)
    return answers


CHANGES = {  # of X, and whether float32 then serves
    "none": (lambda X: X, True),
    "by columns": (np.asfortranarray, True),
    "offset and constant": (lambda X: np.c_[X[:, 2:] + 1e3, np.full((len(X), 2), 0.1)], True),
    "correlated": (lambda X: X + 3 * X[:, :1], True),
    "twins": (lambda X: np.c_[X[:, 1:], X[:, 1] + 1e-4 * X[:, 0]], False),
    "overflow": (lambda X: X * 1e25, False),
    "underflow": (lambda X: X * 1e-25, False),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("weighted", [False, True])
def test_float32_keeps_the_accuracy_of_float64(change, weighted, refined):
    X, Y = problem(3100, 130, 1)
    X, weights = CHANGES[change][0](X), np.arange(3100) % 3 * 1.0 if weighted else None
    alpha = 1e-7 * X.var(axis=0).mean()
    fit = riata.solve(X, Y[:, 0], alpha, l1_ratio=0, sample_weight=weights)
    (coef,), _, (objective,) = by_least_squares(X, Y, alpha, weights)
    assert bool(refined) == CHANGES[change][1]
    assert np.abs(fit.coef - coef).max() <= (1e-11 if refined else 1e-6) * np.abs(coef).max()
    assert fit.objective == pytest.approx(objective, abs=fit.dual_gap + 1e-14 * objective)
    assert fit.stop_reason == "converged"
    assert not refined or fit.dual_gap < 1e-13 * fit.null_objective


def test_float32_names_a_column_with_nan():
    X, Y = problem(3100, 130, 1)
    X[3000, 7] = np.nan
    with pytest.raises(ValueError, match="column 7 of X contains NaN"):
        riata.solve(X, Y[:, 0], 0.1, l1_ratio=0)
