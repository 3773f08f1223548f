"""What a library that calls riata many times uses from Python, and the examples of that."""

import dataclasses
import pickle
import runpy
import subprocess
import sys
import sysconfig
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle
from problems import random_matrix, random_response, random_signal
from promise import assert_gap_is_a_bound, assert_promise
from scipy import optimize, sparse

import riata

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
PER_TARGET = "coef", "intercept", "objective", "null_objective", "dual_gap", "converged", "n_iter"
FACTORS = np.array([np.resize(row, 12) for row in ([1, np.inf, 2], [0, 1, 1, 1], [np.inf, 3])])
KINDS = {
    "batches": (np.asarray, {}),
    "bounds": (np.asarray, {"bounds": (0, np.inf), "l1_ratio": 0.5, "standardize": True}),
    "excluded": (np.asarray, {"penalty_factor": np.resize([1, 1, np.inf], 12)}),
    "sparse": (sparse.csc_array, {}),
    "ridge": (np.asarray, {"l1_ratio": 0}),
    "poisson": (np.asarray, {"loss": "poisson"}),
}


def target(fit, k):
    return dataclasses.replace(fit, **{name: getattr(fit, name)[k] for name in PER_TARGET})


def problem(loss="squared", count=3, n=50, p=12):
    rng = np.random.default_rng(0)
    X = random_matrix(rng, n, p)
    return X, random_response(rng, random_signal(rng, X, count), loss)


@pytest.mark.parametrize("kind", KINDS)
def test_factors_and_weights_hold_for_one_call(kind):
    convert, options = KINDS[kind]
    X, Y = problem(options.get("loss", "squared"))
    solver, y, start = riata.Solver(convert(X), **options), Y[:, 0], np.ones(12)
    weights = np.resize([1.0, 0, 3], 50)
    for own in [
        {},
        {"penalty_factor": FACTORS[0]},
        {"penalty_factor": FACTORS[1], "sample_weight": weights},
        {"sample_weight": weights},
        {"penalty_factor": 2.0},
        {},
    ]:
        fit = solver.solve(y, 0.02, start, **own)
        assert_promise(fit, Oracle(X, y, 0.02, **options | own))
        assert fit.model.sample.weighted == ("sample_weight" in own)
    assert_array_equal(start, 1)


@pytest.mark.parametrize("alpha", [0.02, [0.02, 0.1, 0.02]])
@pytest.mark.parametrize("kind", KINDS)
def test_each_target_may_have_its_own_factors(kind, alpha):
    convert, options = KINDS[kind]
    X, Y = problem(options.get("loss", "squared"))
    solver = riata.Solver(convert(X), **options)
    for factors in FACTORS, FACTORS[0]:
        fit = solver.solve(Y, alpha, np.ones((3, 12)), penalty_factor=factors)
        assert_array_equal(fit.alpha, alpha)
        for k, own in enumerate(np.broadcast_to(factors, (3, 12))):
            oracle = Oracle(X, Y[:, k], np.resize(alpha, 3)[k], **options | {"penalty_factor": own})
            assert_promise(target(fit, k), oracle)


def test_the_factors_of_one_call_go_by_group_or_by_name():
    (X, Y), groups = problem(), np.arange(12) // 4
    y, factor = Y[:, 0], [1, np.inf, 0.5]
    fit = riata.Solver(X, feature_groups=groups).solve(y, 0.05, penalty_factor=factor)
    assert_promise(fit, Oracle(X, y, 0.05, feature_groups=groups, penalty_factor=factor))
    solver = riata.Solver(pd.DataFrame(X, columns=list("abcdefghijkl")))
    fit = solver.solve(y, 0.05, penalty_factor={"a": np.inf, "b": 0})
    assert_promise(fit, Oracle(X, y, 0.05, penalty_factor=np.r_[np.inf, 0, np.ones(10)]))


@pytest.mark.parametrize("convert", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"penalty_factor": -np.ones(12)}, "penalty_factor must not be negative"),
        ({"penalty_factor": -np.ones((3, 12))}, "penalty_factor must not be negative"),
        ({"penalty_factor": np.full(12, np.nan)}, "penalty_factor contains NaN"),
        ({"penalty_factor": np.ones(11)}, "penalty_factor needs one value per feature"),
        ({"penalty_factor": np.ones((2, 12))}, r"penalty_factor must have shape \(3, 12\)"),
        ({"penalty_factor": FACTORS}, "bounds do not allow 0"),
        ({"sample_weight": np.zeros(50)}, "sample_weight is zero"),
        ({"sample_weight": np.ones(3)}, "sample_weight needs one value per row"),
    ],
)
def test_the_options_of_one_call_are_checked(convert, own, message):
    X, Y = problem()
    with pytest.raises(ValueError, match=message):
        riata.Solver(convert(X), bounds=(0.1, 1)).solve(Y, 0.1, **own)


@pytest.mark.parametrize("n", [50, 8])
@pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 0}, {"bounds": (0, np.inf)}, {"penalty_factor": FACTORS[2]}]
)
def test_a_gram_matrix_serves_many_calls(options, n):
    X, Y = problem(n=n)
    solver = pickle.loads(pickle.dumps(riata.Solver.from_gram(X.T @ X / n, **options)))
    options, squares = options | {"fit_intercept": False}, np.mean(Y**2, axis=0)
    together = solver.solve(X.T @ Y / n, 0.05, yy=squares, penalty_factor=FACTORS)
    for k, y in enumerate(Y.T):
        fit = solver.solve(y @ X / n, 0.05, np.ones(12), yy=squares[k])
        assert_promise(fit, Oracle(X, y, 0.05, **options))
        oracle = Oracle(X, y, 0.05, **options | {"penalty_factor": FACTORS[k]})
        assert_promise(target(together, k), oracle)


@pytest.mark.parametrize("noise", [1, 1e-2, 1e-4, 0], ids="near twins {}".format)
@pytest.mark.parametrize("shape", [(30, 8), (150, 70), (10, 14)])
@pytest.mark.parametrize("max_iter", [None, 1])
def test_non_negative_least_squares_has_scipys_optimum_and_a_true_gap(shape, noise, max_iter):
    rng = np.random.default_rng(0)
    X = rng.random(shape) * np.geomspace(1e-3, 1e3, shape[1])
    X[:, 1], X[:, 2] = X[:, 0] * (1 + noise * rng.random(len(X))), 0
    Y = X @ (rng.normal(0.5, size=(shape[1], 12)) / (X.max(axis=0)[:, None] + 1e-9))
    optima = np.array([optimize.nnls(X, y)[1] ** 2 / (2 * len(X)) for y in Y.T])
    options = {"bounds": (0, None), "max_iter": max_iter}
    with warnings.catch_warnings(action="ignore" if max_iter else "error"):
        fit = riata.solve(X, Y, 0, fit_intercept=False, **options)
    excess = np.mean((Y - X @ fit.coef.T) ** 2, axis=0) / 2 - optima
    assert fit.coef.min() >= 0
    assert (excess <= fit.dual_gap + 1e-14 * fit.null_objective).all()
    assert max_iter or (excess <= 1e-6 * fit.null_objective).all()


@pytest.mark.parametrize("max_iter", [None, 1])
def test_bounds_without_a_penalty_take_an_intercept_weights_and_sums(max_iter):
    (X, Y), options = problem(), {"bounds": (np.resize([-0.1, 0.05, -np.inf], 12), 0.3)}
    check = assert_gap_is_a_bound if max_iter else assert_promise
    weights, y = np.resize([1.0, 0, 3], 50), Y[:, 0]
    with warnings.catch_warnings(action="ignore" if max_iter else "error"):
        fit = riata.solve(X, y, 0, sample_weight=weights, max_iter=max_iter, **options)
        summed = riata.solve_gram(
            X.T @ X / 50, y @ X / 50, 0, yy=y @ y / 50, max_iter=max_iter, **options
        )
    check(fit, Oracle(X, y, 0, sample_weight=weights, **options))
    check(summed, Oracle(X, y, 0, fit_intercept=False, **options))


@pytest.mark.parametrize("kind", KINDS)
def test_threads_may_share_a_new_solver_with_options_of_their_own(kind):
    """They start together, so they also race to measure X."""
    convert, options = KINDS[kind]
    X, Y = problem(options.get("loss", "squared"), 24)
    owns = [{}, {"penalty_factor": FACTORS[0]}, {"sample_weight": np.resize([1, 2], 50)}] * 8
    solver = riata.Solver(convert(X), **options)
    with ThreadPoolExecutor(8) as pool:
        fits = list(pool.map(lambda y, own: solver.solve(y, 0.02, **own), Y.T, owns))
    for fit, y, own in zip(fits, Y.T, owns, strict=True):
        alone = riata.solve(X, y, 0.02, **options | own)
        assert fit.objective == pytest.approx(alone.objective, abs=1e-6 * fit.null_objective)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="has a GIL")
def test_no_module_turns_the_gil_back_on():
    code = "import sys, riata.cython_api; sys.exit(sys._is_gil_enabled())"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["graphical_lasso", "numba_graphical_lasso"])
def test_a_graphical_lasso_meets_the_optimality_conditions(name, capsys):
    if name.startswith("numba"):
        pytest.importorskip("numba")
    graphical_lasso = runpy.run_path(str(EXAMPLES / f"{name}.py"), None, "__main__")[
        "graphical_lasso"
    ]
    assert "29 are among" in capsys.readouterr().out
    for n in 100, 15:  # with fewer rows than features, S is singular
        S = np.cov(problem(n=n, p=20)[0].T)
        _, P = graphical_lasso(S, 0.1, tol=1e-9)
        slopes = np.linalg.inv(P) - S
        edges = (P != 0) & ~np.eye(20, dtype=bool)
        assert 0 < edges.mean() < 0.9
        assert np.abs(slopes).max() <= 0.1 + 1e-3
        assert_allclose(slopes[edges], 0.1 * np.sign(P[edges]), atol=1e-3)
        assert_allclose(slopes.diagonal(), 0, atol=1e-3)
