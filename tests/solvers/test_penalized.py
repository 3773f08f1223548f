"""Other penalties, against their optimality conditions and their closed forms."""

import numpy as np
import pytest
from oracle import Oracle, minimise
from scipy import linalg, sparse
from test_constrained import case

import riata

SEPARABLE = ["plain", "standardize", "weights", "factors", "positive", "huber", "poisson"]
FORMULAS = {  # of the size t and the level
    "mcp": lambda t, a: np.where(t < 3 * a, a * t - t * t / 6, 1.5 * a * a),
    "scad": lambda t, a: np.select(
        [t <= a, t <= 3.7 * a], [a * t, (7.4 * a * t - t * t - a * a) / 5.4], 2.35 * a * a
    ),
}


def bridge(q):
    return lambda t, a: a * np.where(t > 0, np.abs(t) ** q, 0)


def penalty_of(name):
    if name in FORMULAS:
        return {"penalty": name}, FORMULAS[name]
    return {"penalty": "bridge", "q": name}, bridge(name)


def objective_and_violation(fit, X, y, formula, options):
    """The second is the largest miss of a lasso with the penalty's slopes, over alpha."""
    plain = {key: each for key, each in options.items() if key != "penalty_factor"}
    factor = options.get("penalty_factor", np.ones(X.shape[1]))
    oracle, excluded = Oracle(X, y, 0, **plain), np.isinf(factor)
    t, level = np.abs(fit.coef) * oracle.units, fit.alpha * np.where(excluded, 0, factor)
    above, below = np.where(t > 0, t * (1 + 1e-6), 1e-13), t * (1 - 1e-6)
    slopes = (formula(above, level) - formula(below, level)) / (above - below)
    tangent = Oracle(X, y, 1, penalty_factor=np.where(excluded, np.inf, slopes), **plain)
    objective = oracle.objective(fit.coef, fit.intercept) + formula(t, level).sum()
    return objective, tangent.violations(fit.coef, fit.intercept).max() / fit.alpha


@pytest.mark.parametrize("penalty", ["mcp", "scad", 0, 0.5, 1.1, 1.5, 2, 3, 8])
@pytest.mark.parametrize("p", [12, 150])
@pytest.mark.parametrize("name", SEPARABLE)
def test_optimality_conditions(name, p, penalty):
    X, y, options = case(name, p)
    keywords, formula = penalty_of(penalty)
    fit = riata.solve_penalized(X, y, 0.15, **keywords, **options)
    objective, violation = objective_and_violation(fit, X, y, formula, options)
    assert fit.converged
    assert fit.objective == pytest.approx(objective, rel=1e-8)
    assert violation < 0.01
    if isinstance(penalty, str) or penalty < 1:
        assert np.isnan(fit.dual_gap)
    else:
        assert 0 <= fit.dual_gap <= 2e-4 * fit.null_objective


@pytest.mark.parametrize("penalty", ["mcp", "scad", 0, 0.3, 0.7, 1, 1.5, 4])
def test_orthogonal_columns_give_each_global_minimum(penalty):
    X, z = linalg.hadamard(32)[:, 1:].astype(float), np.linspace(-2.53, 3.1, 31)
    keywords, formula = penalty_of(penalty)
    fit = riata.solve_penalized(X, X @ z + 1, 0.6, tol=1e-8, **keywords)
    w = np.arange(-32_000, 32_001)[:, None] / 1e4
    best = w[((w - z) ** 2 / 2 + formula(np.abs(w), 0.6)).argmin(axis=0), 0]
    np.testing.assert_allclose(fit.coef, best, atol=1e-4)


@pytest.mark.parametrize("solver", ["auto", "cd"])
@pytest.mark.parametrize("q", [1.2, 1.7, 3])
@pytest.mark.parametrize("p", [12, 90])
def test_the_gap_of_a_convex_bridge_is_a_bound(q, p, solver):
    X, y, _ = case("plain", p)
    X, y = X - X.mean(axis=0), y - y.mean()

    def function(w):
        r = X @ w - y
        slope = X.T @ r / 60 + 0.1 * q * np.sign(w) * np.abs(w) ** (q - 1)
        return r @ r / 120 + 0.1 * (np.abs(w) ** q).sum(), slope

    least = function(minimise(function, np.zeros(p), -np.inf, np.inf))[0]
    fit = riata.solve_penalized(X, y, 0.1, penalty="bridge", q=q, solver=solver)
    assert (fit.method == "lbfgs") == (solver == "auto")
    assert fit.objective - least <= min(fit.dual_gap + 1e-13, 1e-6 * fit.null_objective)
    with pytest.warns(riata.ConvergenceWarning):
        short = riata.solve_penalized(X, y, 0.1, penalty="bridge", q=q, solver=solver, max_iter=1)
    assert 0 < short.objective - least <= short.dual_gap


def test_each_route_converges_for_a_logistic_bridge_on_wide_data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 400)) + rng.standard_normal((40, 1))
    options = {"penalty": "bridge", "q": 1.5, "loss": "logistic"}
    direct = riata.solve_penalized(X, X[:, 0] > 0, 0.02, **options)
    by_ridge = riata.solve_penalized(X, X[:, 0] > 0, 0.02, solver="cd", **options)
    hashed = sparse.hstack([sparse.csr_array((40, 5000)), X], "csr")
    narrowed = riata.solve_penalized(hashed, X[:, 0] > 0, 0.02, **options)
    assert [direct.objective, narrowed.objective] == pytest.approx(
        [by_ridge.objective] * 2, abs=1e-6
    )


@pytest.mark.parametrize("penalty", ["mcp", 0, 0.5])
def test_a_bound_that_excludes_zero(penalty):
    X, y, options = case("forced", 6)
    keywords, formula = penalty_of(penalty)
    fit = riata.solve_penalized(X, y, 0.04, **keywords, **options)
    assert fit.coef[0] > 0.2
    assert objective_and_violation(fit, X, y, formula, options)[1] < 0.01


def test_a_stationary_fit_that_was_cut_short_warns():
    X, y, _ = case("plain", 150)
    with pytest.warns(riata.ConvergenceWarning, match="not stationary.*max_iter"):
        fit = riata.solve_penalized(X, y, 0.1, penalty="mcp", max_iter=3)
    assert "NOT stationary" in repr(fit)


def test_separable_classes_have_no_minimiser_under_a_flat_penalty():
    X, _, _ = case("plain", 12)
    with pytest.warns(riata.ConvergenceWarning, match="No minimiser"):
        fit = riata.solve_penalized(X, X[:, 0] > 0, 0.05, penalty="mcp", loss="logistic")
    assert not fit.converged


@pytest.mark.parametrize("name", ["groups", "multi_task"])
def test_mcp_of_a_norm(name):
    X, y, options = case(name, 150)
    fit = riata.solve_penalized(X, y, 0.3, penalty="mcp", **options)
    rows = fit.coef.reshape(-1, 3) if name == "groups" else fit.coef.T
    sizes = np.linalg.norm(rows, axis=1) / np.sqrt(3 if name == "groups" else 1)
    tangent = Oracle(X, y, 1, penalty_factor=np.maximum(0.3 - sizes / 3, 0), **options)
    assert sizes.max() > 0.9
    assert tangent.violations(fit.coef, fit.intercept).max() < 0.003


@pytest.mark.parametrize("penalty", ["mcp", 0.5, 1.5])
def test_sparse_input_and_several_targets(penalty):
    X, Y, _ = case("multi_task", 150)
    X[np.abs(X) < 1], keywords = 0, penalty_of(penalty)[0]
    both = riata.solve_penalized(sparse.csr_array(X), Y, 0.3, **keywords)
    for coef, y in zip(both.coef, Y.T, strict=True):
        np.testing.assert_allclose(
            coef, riata.solve_penalized(X, y, 0.3, **keywords).coef, atol=2e-3
        )


@pytest.mark.parametrize("p", [12, 150])
@pytest.mark.parametrize("gamma", [1, 2])
def test_the_adaptive_lasso_is_a_weighted_lasso(p, gamma):
    X, y, _ = case("plain", p)
    first = riata.solve(X, y, 0 if p == 12 else p / 60, l1_ratio=0, standardize=True)
    expected = riata.solve(X, y, 0.02, penalty_factor=np.abs(first.coef) ** -gamma)
    fit = riata.solve_penalized(X, y, 0.02, penalty="adaptive", gamma=gamma)
    np.testing.assert_allclose(fit.coef, expected.coef, atol=1e-7)
    assert fit.dual_gap <= 2e-4 * fit.null_objective


def test_a_given_first_stage_excludes_its_zeros():
    X, y, _ = case("plain", 150)
    first = riata.solve(X, y, 0.2)
    fit = riata.solve_penalized(X, y, 1e-3, penalty="adaptive", initial=first)
    used = first.support
    expected = riata.solve(X[:, used], y, 1e-3, penalty_factor=1 / np.abs(first.coef[used]))
    np.testing.assert_array_equal(fit.support, used[expected.support])
    np.testing.assert_allclose(fit.coef[used], expected.coef, atol=1e-8)


@pytest.mark.parametrize("penalty", ["mcp", 0, 0.5, 1.5, 3])
def test_nothing_to_fit_and_nothing_to_pay(penalty):
    X, y, _ = case("plain", 12)
    X[:, 7], keywords = 3, penalty_of(penalty)[0]
    assert not riata.solve_penalized(X, np.ones(60), 0.1, **keywords).coef.any()
    assert riata.solve_penalized(X, y, 0.1, **keywords).coef[7] == 0
    free = riata.solve_penalized(X, y, 0, **keywords)
    np.testing.assert_allclose(free.coef, riata.solve(X, y, 0).coef)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"penalty": "lasso"}, "penalty"),
        ({"penalty": "bridge"}, "needs q"),
        ({"penalty": "bridge", "q": -1}, "q must"),
        ({"penalty": "bridge", "q": 0.5, "feature_groups": np.arange(12)}, "feature_groups"),
        ({"penalty": "mcp", "q": 1}, "support q"),
        ({"penalty": "mcp", "l1_ratio": 0.5}, "l1_ratio"),
        ({"penalty": "mcp", "loss": "multinomial"}, "multi_task"),
        ({"penalty": "scad", "gamma": 1}, "gamma"),
        ({"penalty": "adaptive", "initial": np.ones(3)}, "initial"),
    ],
)
def test_refusals(arguments, named):
    X, y, _ = case("plain", 12)
    with pytest.raises(ValueError, match=named):
        riata.solve_penalized(X, y, 0.1, **arguments)
