"""Many fits on one matrix: a reused `Solver`, a 2-D y, and `solve_gram`."""

import dataclasses
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from oracle import Oracle
from problems import SOLVERS, random_case, random_matrix
from promise import assert_gap_is_a_bound, assert_promise

import riata

PER_TARGET = "coef", "intercept", "objective", "null_objective", "dual_gap", "converged", "n_iter"


def target(fit, k):
    return dataclasses.replace(fit, **{name: getattr(fit, name)[k] for name in PER_TARGET})


def dictionary(count, n=24, p=80):
    rng = np.random.default_rng(0)
    X = random_matrix(rng, n, p)
    codes = rng.normal(size=(p, count)) * (rng.random((p, count)) < 0.06)
    return X, X @ codes + 0.1 * rng.normal(size=(n, count))


def sums(X, y):
    return X.T @ X / len(X), X.T @ y / len(X)


def assert_same_bits(fit, other):
    for name in PER_TARGET:
        np.testing.assert_array_equal(getattr(fit, name), getattr(other, name))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_many_targets_keep_the_promise_under_any_options(shape, seed):
    X, y, alpha, options = case = random_case(shape, seed)
    X = X if isinstance(X, np.ndarray) else X.toarray()
    others = np.random.default_rng(seed).normal(size=(len(y), 299))
    Y, oracle = np.column_stack([others, y]), case.oracle()
    solver = riata.Solver(X, solver=SOLVERS[seed % 3], **options)
    assert_promise(target(solver.solve(Y[:, -70:], alpha), -1), oracle)
    assert_promise(solver.solve(y, alpha, others[0, : X.shape[1]]), oracle)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        short = riata.solve(X, Y, alpha, max_iter=1, tol=1e-12, solver="fista", **options)
    assert len(caught) == 1 or short.converged.all()
    assert short.n_iter.max() <= 1
    assert_gap_is_a_bound(target(short, -1), oracle, 1e-12)


def test_every_code_is_optimal_whatever_the_threads():
    X, Y = dictionary(2500)
    fit = riata.solve(X, Y, 0.05, n_threads=1)
    scores = (Y - X @ fit.coef.T - fit.intercept).T @ X / len(X)
    assert np.abs(scores).max() <= 0.05 * 1.01
    np.testing.assert_allclose(scores[fit.coef != 0], 0.05 * np.sign(fit.coef[fit.coef != 0]))
    assert_same_bits(fit, riata.solve(X, Y, 0.05, n_threads=3))


@pytest.mark.parametrize("method", ["auto", "fista"])
def test_a_fit_does_not_depend_on_earlier_ones_or_on_other_threads(method):
    X, Y = dictionary(40, 60, 30)
    solver = riata.Solver(X, solver=method)
    in_order = [solver.solve(y, 0.01) for y in Y.T]
    with ThreadPoolExecutor(4) as pool:
        backwards = list(pool.map(lambda y: solver.solve(y, 0.01), Y.T[::-1]))
    for fit, other in zip(in_order, backwards[::-1], strict=True):
        assert_same_bits(fit, other)


def test_warm_starts_are_used_and_left_alone():
    X, Y = dictionary(200)
    solver = riata.Solver(X)
    cold = solver.solve(Y, 0.02)
    start = cold.coef.copy()
    warm = solver.solve(Y, 0.02, start)
    np.testing.assert_array_equal(start, cold.coef)
    np.testing.assert_allclose(warm.coef, cold.coef, atol=1e-3)
    assert warm.n_iter.sum() < cold.n_iter.sum() / 2


@pytest.mark.parametrize("shape", [(50, 12), (15, 40)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1_ratio": 0.5, "standardize": True},
        {"l1_ratio": 0.0, "standardize": True},
        {"bounds": (0, 0.3)},
        {"penalty_factor": [0, np.inf, 1, 2]},
        {"feature_groups": [0, 1, 2, 3]},
    ],
)
def test_solve_gram_solves_the_problem_of_the_rows(shape, options):
    X, Y = dictionary(3, *shape)
    X, Y = X - X.mean(axis=0), Y + 1
    options = {k: np.resize(v, shape[1]) if type(v) is list else v for k, v in options.items()}
    fit = riata.solve_gram(*sums(X, Y), 0.05, yy=np.mean(Y**2, axis=0), **options)
    for k in (0, 2):
        assert_promise(target(fit, k), Oracle(X, Y[:, k], 0.05, fit_intercept=False, **options))


@pytest.mark.parametrize("shape", [(50, 12), (15, 40)])
def test_solve_gram_defaults_to_the_least_yy_and_the_least_norm(shape):
    X, Y = dictionary(1, *shape)
    X[:, 3] = 0
    least = np.linalg.pinv(X) @ Y[:, 0]
    gram, xy = sums(X, Y[:, 0])
    assert_promise(
        riata.solve_gram(gram, xy, 0.05), Oracle(X, X @ least, 0.05, fit_intercept=False)
    )
    np.testing.assert_allclose(riata.solve_gram(gram, xy, 0).coef, least, atol=1e-8)


def test_solve_gram_takes_float32_sums_frames_and_nothing_at_all():
    X, Y = dictionary(1)
    expected = riata.solve(X, Y[:, 0], 0.05, fit_intercept=False).coef
    gram, xy = sums(X.astype(np.float32), Y[:, 0].astype(np.float32))
    np.testing.assert_allclose(riata.solve_gram(gram, xy, 0.05).coef, expected, atol=2e-3)
    frame = pd.DataFrame(X).add_prefix("atom")
    fit = riata.solve_gram(*sums(frame, pd.Series(Y[:, 0])), 0.05)
    assert fit.feature_names == list(frame)
    np.testing.assert_allclose(fit.predict(frame), X @ expected, atol=1e-6)
    for alpha in (0, 1):
        assert not riata.solve_gram(np.zeros((2, 2)), np.zeros(2), alpha).coef.any()


@pytest.mark.parametrize(
    ("gram", "xy", "options", "message"),
    [
        (np.ones((2, 3)), [1, 1], {}, "gram must be square"),
        ([[1, 0.5], [0, 1]], [1, 1], {}, "symmetric"),
        ([[1, 2], [2, 1]], [1, 1], {}, "semidefinite"),
        ([[1, 0], [0, -1]], [1, 1], {}, "semidefinite"),
        ([[0, 1], [1, 0]], [1, 1], {}, "semidefinite"),
        ([[1, 0], [0, np.nan]], [1, 1], {}, "gram contains NaN"),
        (np.ones((2, 2)), [1, -1], {}, "range of gram"),
        (np.eye(2), [1, 1, 1], {}, "xy needs"),
        (np.eye(2), [1e200, 1], {}, "xy has squares"),
        (np.eye(2), [1, 1], {"yy": 1}, "yy is less"),
        (np.eye(2), [1, 1], {"yy": [2, 2]}, "yy needs"),
        (np.eye(2), [1, 1], {"fit_intercept": True}, "fit_intercept"),
        (np.eye(2), [1, 1], {"sample_weight": [1, 1]}, "sample_weight"),
        (np.eye(2), [1, 1], {"loss": "huber"}, "loss"),
    ],
)
def test_solve_gram_refuses_sums_that_no_data_has(gram, xy, options, message):
    with pytest.raises(ValueError, match=message):
        riata.solve_gram(gram, xy, 0.1, **options)


@pytest.mark.parametrize("max_iter", [1, 2, 3, 7])
def test_features_that_enter_in_stages_share_max_iter(max_iter):
    X, Y = dictionary(20)
    with pytest.warns(riata.ConvergenceWarning):
        fit = riata.solve(X, Y, 1e-3, max_iter=max_iter)
    assert fit.n_iter.max() == max_iter


def test_only_a_run_of_warm_starts_makes_a_gram_matrix():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1600, 240))
    y = X[:, :3].sum(axis=1) + rng.normal(size=len(X))
    solver = riata.Solver(X)
    start = solver.solve(y, 0.3).coef
    by_rows = solver.solve(y, 0.2, start)
    assert not solver._router.measurements.has_gram
    by_gram = solver.solve(y, 0.2, start)
    assert solver._router.measurements.has_gram
    np.testing.assert_allclose(by_gram.coef, by_rows.coef, atol=1e-10)
