"""`solve` against the oracle, over random mixes of options, layouts and dtypes."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle
from problems import SHAPES, SOLVERS, random_case, random_signal, solvers_for
from promise import assert_gap_is_a_bound, assert_promise, check_short_fits

import riata

pytestmark = pytest.mark.parametrize("shape", SHAPES)


@pytest.mark.parametrize("seed", range(20))
def test_every_solver_keeps_the_promise(shape, seed):
    X, y, alpha, options = case = random_case(shape, seed)
    oracle = case.oracle()
    for solver in solvers_for(options):
        assert_promise(riata.solve(X, y, alpha, solver=solver, **options), oracle)


@pytest.mark.parametrize("tol", [1e-2, 1e-8])
@pytest.mark.parametrize("seed", range(20, 23))
def test_the_promise_scales_with_tol(shape, seed, tol):
    X, y, alpha, options = case = random_case(shape, seed)
    oracle = case.oracle()
    for solver in solvers_for(options):
        assert_promise(riata.solve(X, y, alpha, solver=solver, tol=tol, **options), oracle, tol)


@pytest.mark.parametrize("seed", range(30, 36))
def test_auto_is_exact_on_a_small_support(shape, seed):
    X, y, alpha, options = case = random_case(shape, seed)
    fit = riata.solve(X, y, alpha, **options)
    assert case.oracle().violations(fit.coef, fit.intercept).max() < 1e-7 * alpha


@pytest.mark.parametrize("seed", range(40, 44))
def test_any_start_leads_to_the_optimum(shape, seed):
    X, y, alpha, options = case = random_case(shape, seed)
    oracle = case.oracle()
    start = np.random.default_rng(seed).normal(size=X.shape[1])  # often outside the bounds
    for solver in solvers_for(options):
        assert_promise(riata.solve(X, y, alpha, coef_init=start, solver=solver, **options), oracle)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_start_at_the_optimum_saves_work(shape, solver):
    X, y, *_ = random_case(shape, 50)
    alpha = riata.alpha_max(X, y) / 100
    best = riata.solve(X, y, alpha, tol=1e-10)
    cold = riata.solve(X, y, alpha, solver=solver)
    warm = riata.solve(X, y, alpha, solver=solver, coef_init=best.coef)
    assert warm.n_iter < cold.n_iter


@pytest.mark.parametrize("seed", range(60, 64))
def test_columns_of_y_are_independent_targets(shape, seed):
    X, _, alpha, options = case = random_case(shape, seed)
    rng = np.random.default_rng(seed)
    Y = random_signal(rng, case.oracle().X, 10) * rng.uniform(0.1, 3, 10)
    fit = riata.solve(X, Y, alpha, solver=SOLVERS[seed % 4], **options)
    assert fit.coef.shape == (10, X.shape[1])
    for k in (0, 7, 9):
        own = {
            name: getattr(fit, name)[k]
            for name in (
                "coef",
                "intercept",
                "objective",
                "null_objective",
                "dual_gap",
                "converged",
            )
        }
        assert_promise(SimpleNamespace(**own), case.oracle(y=Y[:, k]))


@pytest.mark.parametrize("seed", range(70, 74))
def test_a_solver_serves_many_problems(shape, seed):
    X, y, alpha, options = case = random_case(shape, seed)
    rng = np.random.default_rng(seed)
    solver = riata.Solver(X, solver=SOLVERS[seed % 4], **options)
    first = solver.solve(y, alpha)
    kept = first.coef.copy()
    for scale in (3, 0.3, 1):
        other = scale * rng.permutation(y)
        solver.path(other, alphas=alpha * np.geomspace(10, 2, 9))
        assert_promise(solver.solve(other, alpha, first.coef), case.oracle(y=other))
    assert_array_equal(first.coef, kept)


def test_integer_weights_equal_repeated_rows(shape):
    case = random_case(shape, 80)
    X, counts = case.oracle().X, np.random.default_rng(0).integers(0, 4, len(case.y))
    options = {"alpha": 0.05, "l1_ratio": 0.7, "standardize": True}
    weighted = riata.solve(case.X, case.y, sample_weight=counts, **options)
    repeated = riata.solve(X.repeat(counts, axis=0), case.y.repeat(counts), **options)
    assert_allclose(weighted.coef, repeated.coef, atol=1e-9)
    assert_allclose(weighted.intercept, repeated.intercept, atol=1e-9)


@pytest.mark.parametrize("seed", range(90, 105))
def test_the_gap_bounds_a_fit_that_ran_out_of_iterations(shape, seed):
    case = random_case(shape, seed)
    check_short_fits(case, case.oracle())


@pytest.mark.parametrize("seed", range(110, 114))
def test_every_gap_that_a_callback_sees_is_a_bound(shape, seed):
    X, y, alpha, options = case = random_case(shape, seed)
    oracle = case.oracle()
    for solver in solvers_for(options):
        seen = []
        watch = lambda *state, seen=seen: seen.append(state)  # noqa: E731
        fit = riata.solve(X, y, alpha, solver=solver, callback=watch, **options)
        assert_promise(fit, oracle)
        iterations, objectives, gaps = np.array(seen).T
        assert np.all(np.diff(iterations) >= 0)
        assert np.all(objectives - gaps <= oracle.optimum + 1e-10)
        assert objectives[-1] == pytest.approx(fit.objective)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_callback_stops_a_fit_without_a_warning(shape, solver):
    X, y, *_ = random_case(shape, 120)
    alpha = riata.alpha_max(X, y) / 200
    fit = riata.solve(X, y, alpha, solver=solver, callback=lambda n_iter, *_: n_iter >= 1)
    assert fit.n_iter == 1
    assert_gap_is_a_bound(fit, Oracle(X, y, alpha))


@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (0, np.inf)])
@pytest.mark.parametrize("solver", ["cd", "fista"])
def test_the_gap_shrinks_with_the_error_despite_unpenalised_features(shape, solver, bounds):
    """A rescaled residual would prove nothing here until the fit was exact."""
    X, y, *_ = random_case(shape, 130)
    options = {"penalty_factor": (np.arange(X.shape[1]) > 0) * 1.0, "bounds": bounds}
    alpha, seen = riata.alpha_max(X, y, **options) / 10, []
    riata.solve(X, y, alpha, solver=solver, callback=lambda *state: seen.append(state), **options)
    oracle = Oracle(X, y, alpha, **options)
    _, objectives, gaps = np.array(seen).T
    errors = np.abs(objectives - oracle.optimum) / oracle.null_objective
    assert np.all(gaps / oracle.null_objective <= 20 * np.sqrt(errors) + 1e-6)
