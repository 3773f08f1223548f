"""The constrained forms, against the penalised ones and closed forms."""

import numpy as np
import pytest
from oracle import Oracle
from scipy import sparse

import riata

CASES = {
    "plain": {},
    "standardize": {"standardize": True, "fit_intercept": False},
    "weights": {"sample_weight": np.arange(60) % 3, "offset": np.linspace(0, 1, 60)},
    "factors": {"penalty_factor": lambda p: np.r_[0, np.inf, np.linspace(0.5, 2, p - 2)]},
    "positive": {"bounds": (0, np.inf)},
    "forced": {"bounds": lambda p: (np.r_[0.2, np.full(p - 1, -0.5)], 2)},
    "groups": {"feature_groups": lambda p: np.arange(p) // 3},
    "fista": {"solver": "fista"},
    "huber": {"loss": "huber", "huber_delta": 1.0},
    "logistic": {"loss": "logistic"},
    "poisson": {"loss": "poisson"},
    "multinomial": {"loss": "multinomial"},
    "multi_task": {"multi_task": True},
}


def case(name, p, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(60, p)) + rng.normal(size=(60, 1)) / 2) * rng.uniform(0.5, 2, p)
    y = X[:, :5] @ [1, -1, 0.5, 0.3, 2] + rng.normal(size=60)
    y = {
        "logistic": y + 2 * rng.normal(size=60) > 0,
        "poisson": rng.poisson(np.exp(y / 5)),
        "multinomial": np.digitize(y + 2 * rng.normal(size=60), [-1, 1]),
        "multi_task": np.c_[y, X[:, 0] + rng.normal(size=60)],
    }.get(name, y)
    return X, y, {key: each(p) if callable(each) else each for key, each in CASES[name].items()}


def loss_and_norm(fit, X, y, norm, options):
    options = {key: each for key, each in options.items() if key != "solver"}
    loss, total = (
        Oracle(X, y, alpha, l1_ratio=2 - norm, **options).objective(fit.coef, fit.intercept)
        for alpha in (0, 1)
    )
    return loss, (norm * (total - loss)) ** (1 / norm)


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("p", [12, 150])
@pytest.mark.parametrize("name", CASES)
def test_agrees_with_the_penalised_form(name, p, norm):
    X, y, options = case(name, p)
    penalised = riata.solve(X, y, 0.06, l1_ratio=2 - norm, tol=1e-9, **options)
    least, radius = loss_and_norm(penalised, X, y, norm, options)
    fit = riata.solve_constrained(X, y, radius, norm=norm, **options)
    loss, length = loss_and_norm(fit, X, y, norm, options)
    assert fit.converged
    assert length <= radius * (1 + 1e-12)
    assert fit.objective == pytest.approx(loss, rel=1e-9)
    assert loss - least <= min(fit.dual_gap + 1e-12, 2e-6 * fit.null_objective)
    assert fit.alpha == pytest.approx(0.06, rel=0.02)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array, sparse.csr_array])
def test_a_small_support_is_exact(layout):
    X, y, _ = case("plain", 150)
    lasso = riata.solve(X, y, 0.2)
    fit = riata.solve_constrained(layout(X), y, np.abs(lasso.coef).sum())
    assert fit.alpha == pytest.approx(0.2, rel=1e-7)
    np.testing.assert_array_equal(fit.support, lasso.support)
    np.testing.assert_allclose(fit.coef, lasso.coef, atol=1e-8)


def test_orthogonal_columns_give_the_projection_on_the_ball():
    X, y = 2 * np.eye(4), 2 * np.array([3.0, -2.0, 0.5, 0.0])
    l1, l2 = (riata.solve_constrained(X, y, 3, norm=k, fit_intercept=False) for k in (1, 2))
    np.testing.assert_allclose([*l1.coef, l1.alpha], [2, -1, 0, 0, 1], atol=1e-9)
    np.testing.assert_allclose(l2.coef, 3 * y / np.linalg.norm(y), atol=1e-9)


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("slack", [1.001, 100, 1e200])
@pytest.mark.parametrize(("name", "p"), [("plain", 12), ("plain", 150), ("logistic", 6)])
def test_a_large_ball_gives_the_unpenalised_fit(name, p, slack, norm):
    X, y, options = case(name, p)
    free = riata.solve(X, y, 0, **options)
    radius = slack * np.linalg.norm(free.coef, norm)
    fit = riata.solve_constrained(X, y, radius, norm=norm, **options)
    assert fit.alpha == 0
    np.testing.assert_allclose(fit.coef, free.coef, atol=1e-6)


def test_a_ball_that_holds_only_sparse_exact_fits():
    X, y, _ = case("plain", 150)
    sparse_norm, dense_norm = (np.abs(riata.solve(X, y, a).coef).sum() for a in (1e-6, 0))
    fit = riata.solve_constrained(X, y, (sparse_norm + dense_norm) / 2)
    assert fit.converged
    assert np.abs(fit.coef).sum() < (sparse_norm + dense_norm) / 2
    assert fit.objective < 1e-6 * fit.null_objective


@pytest.mark.parametrize("norm", [1, 2])
def test_separable_classes_reach_the_sphere(norm):
    X, _, _ = case("plain", 12)
    fit = riata.solve_constrained(X, X[:, 0] > 0, 8, norm=norm, loss="logistic")
    assert np.linalg.norm(fit.coef, norm) == pytest.approx(8, rel=1e-4)


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("radius", [0, 1e-200, 1e-9])
def test_tiny_balls_and_constant_targets(radius, norm):
    X, y, _ = case("plain", 12)
    fit = riata.solve_constrained(X, y, radius, norm=norm)
    assert np.abs(fit.coef).max() <= radius * (1 + 1e-12)
    assert fit.intercept == pytest.approx(y.mean(), abs=1e-8)
    assert not riata.solve_constrained(X, np.ones(60), radius, norm=norm).coef.any()


def test_the_gap_bounds_a_fit_that_was_cut_short():
    X, y, _ = case("plain", 150)
    best = riata.solve_constrained(X, y, 8)
    with pytest.warns(riata.ConvergenceWarning):
        fit = riata.solve_constrained(X, y, 8, solver="ista", max_iter=2)
    assert np.abs(fit.coef).sum() <= 8 * (1 + 1e-12)
    assert 0 < fit.objective - best.objective <= fit.dual_gap


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"radius": -1}, "radius"),
        ({"norm": 3}, "norm"),
        ({"l1_ratio": 0.5}, "l1_ratio"),
        ({"bounds": (1, 2)}, "bounds"),
        ({"y": np.ones((60, 2))}, "multi_task"),
    ],
)
def test_refusals(arguments, named):
    X, y, _ = case("plain", 12)
    with pytest.raises(ValueError, match=named):
        riata.solve_constrained(**{"X": X, "y": y, "radius": 1} | arguments)
