"""`best_subset` against exhaustive search."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from problems import LAYOUTS, pick, random_matrix
from scipy import sparse

import riata
from riata._solvers.subset import best


def exhaustive(X, y, k, fit_intercept=True, sample_weight=1.0, offset=0.0):
    """The least objective, by an SVD for each subset."""
    weights = np.ones(len(y)) * sample_weight
    weights, data = weights / weights.sum(), np.column_stack([X, y - offset])
    if fit_intercept:
        data = data - data[weights.argmax()]
        data -= weights @ data
    data = data * np.sqrt(weights)[:, None]
    X, y = data[:, :-1] / np.maximum(np.linalg.norm(data[:, :-1], axis=0), 1e-300), data[:, -1]
    subsets = np.array(list(combinations(range(X.shape[1]), min(k, X.shape[1]))), int)
    bases, values, _ = np.linalg.svd(X.T[subsets].swapaxes(1, 2), full_matrices=False)
    fitted = np.einsum("sik,sk->si", bases, (y @ bases) * (values > 1e-10))
    return ((y - fitted) ** 2).sum(axis=1).min() / 2


def awkward_problem(seed):
    """Tall or wide, with copies, sums, constants and far-apart units among its columns."""
    rng = np.random.default_rng(seed)
    n, p = rng.integers(4, 40), rng.integers(4, 13)
    X = random_matrix(rng, n, p, pick(rng, [1, 0.5]))
    for _ in range(rng.integers(4)):
        a, b, c = rng.permutation(p)[:3]
        X[:, a] = pick(rng, [X[:, b], -3 * X[:, b], X[:, b] - X[:, c], 0, 2.5])
    y = X @ rng.normal(size=p) * pick(rng, [0, 1, 1]) + rng.normal(size=n) * pick(rng, [1, 1e-3])
    X *= 10.0 ** rng.integers(-6, 7, p) if rng.random() < 0.3 else 1
    options = {
        "fit_intercept": False,
        "sample_weight": rng.integers(0, 4, n) + (np.arange(n) < 3),
        "offset": rng.normal(size=n),
    }
    options = {name: value for name, value in options.items() if rng.random() < 0.3}
    return X, LAYOUTS[pick(rng, LAYOUTS)](X), y, int(rng.integers(1, p + 2)), options


def correlated(n, p, seed=0, noise=3.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 2 * rng.normal(size=(n, 1))
    return X, X @ rng.normal(size=p) + noise * rng.normal(size=n)


@pytest.fixture(params=["with a local search", "from nothing"])
def start(request, monkeypatch):
    """The local search mostly finds the answer, which would hide a branch wrongly cut."""
    monkeypatch.setattr(best, "SMALL_TREE", 0)
    if request.param == "from nothing":
        monkeypatch.setattr(best, "threshold", lambda problem, *_: best.fit_subset(problem, []))


@pytest.mark.usefixtures("start")
def test_equals_exhaustive_search():
    for seed in range(150):
        values, X, y, k, options = awkward_problem(seed)
        fit = riata.best_subset(X, y, k, **options)
        expected = exhaustive(values, y, k, **options)
        assert fit.objective == pytest.approx(expected, 1e-7, 1e-13 * fit.null_objective), seed
        assert (fit.converged, fit.dual_gap) == (True, 0)
        assert len(fit.support) <= k
        errors = (y - fit.predict(X, options.get("offset"))) ** 2 / 2
        loss = np.average(errors, weights=options.get("sample_weight"))
        assert loss == pytest.approx(fit.objective, 1e-7, 1e-13 * fit.null_objective)


@pytest.mark.usefixtures("start")
def test_finds_a_pair_that_only_works_together():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 25)), rng.normal(size=60)
    X[:, :10] += y[:, None]
    X[:, 20] = X[:, 21] + 1e-7 * y
    assert riata.best_subset(X, y, 2).support.tolist() == [20, 21]


@pytest.mark.parametrize("k", [5, 15, 25])
def test_proves_thirty_correlated_features_within_a_small_budget(k):
    X, y = correlated(100, 30, noise=30)
    assert riata.best_subset(X, y, k, budget=3e8).converged


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize("noise", [1, 1e-2, 1e-4, 1e-8])
def test_tall_data_keeps_small_residuals_apart(store, noise):
    """A Gram matrix would blur the last of these."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 8))
    y = X[:, 0] + noise * (X[:, 5] + rng.normal(size=200))
    fit = riata.best_subset(store(X + 3), y, 2)
    assert (fit.support.tolist(), fit.converged) == ([0, 5], True)


def test_tall_data_with_large_means():
    X, y = correlated(60_000, 6)
    fit = riata.best_subset(X + 1e8, y + 1e8, 3)
    assert fit.objective == pytest.approx(exhaustive(X, y, 3))


@pytest.mark.parametrize("budget", [0, 1e3, 1e4])
@pytest.mark.parametrize("n", [12, 50])
def test_a_search_cut_short_warns_and_gives_a_true_bound(budget, n):
    X, y = correlated(n, 15, noise=10)
    with pytest.warns(riata.ConvergenceWarning, match="not proven"):
        fit = riata.best_subset(X, y, 6, budget=budget)
    optimum = exhaustive(X, y, 6)
    assert not fit.converged
    assert "NOT proven" in repr(fit)
    assert fit.objective - fit.dual_gap <= optimum <= fit.objective * (1 + 1e-12)
    assert fit.objective - fit.dual_gap >= exhaustive(X, y, 15) - 1e-3 * fit.null_objective


def test_no_swap_improves_an_unproven_subset(monkeypatch):
    monkeypatch.setattr(best, "LARGEST_FACTOR", 0)
    X, y = correlated(40, 60)
    with pytest.warns(riata.ConvergenceWarning):
        fit = riata.best_subset(sparse.csr_array(X), y, 5)
    for j in np.setdiff1d(range(60), fit.support):
        assert exhaustive(X[:, [*fit.support, j]], y, 5) >= fit.objective * (1 - 1e-8)


def test_recovers_a_signal_among_100_000_sparse_features():
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(2000, size=1_000_000), np.arange(100_000).repeat(10)
    X = sparse.csc_array((rng.normal(size=len(rows)), (rows, columns)))
    truth = np.arange(8) * 9973
    y = X[:, truth] @ np.full(8, 3.0)
    with pytest.warns(riata.ConvergenceWarning):
        noisy = riata.best_subset(X, y + 0.1 * rng.normal(size=2000), 8)
    exact = riata.best_subset(X, y, 8)
    assert noisy.support.tolist() == exact.support.tolist() == truth.tolist()
    assert exact.converged
    assert riata.best_subset(X, y, 1).converged


def test_nothing_to_choose():
    X, y = correlated(20, 4)
    for fit in riata.best_subset(X, y, 0), riata.best_subset(0 * X, y, 2):
        assert (len(fit.support), fit.converged) == (0, True)
        assert (fit.intercept, fit.objective) == pytest.approx((y.mean(), y.var() / 2))
    assert not riata.best_subset(X, np.full(20, 0.1), 2).coef.any()


def test_keeps_feature_names_and_pickles():
    X, y = correlated(20, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    fit = pickle.loads(pickle.dumps(riata.best_subset(frame, X[:, 1] + y / 1e3, 1)))
    assert fit.top()[0][0] == "b"
    assert "proven best" in repr(fit)


@pytest.mark.parametrize(
    "bad",
    [{"k": -1}, {"k": 1.5}, {"budget": -1}, {"l1_ratio": 1}, {"bounds": (0, 1)}, {"loss": "huber"}],
)
def test_refuses_by_name(bad):
    X, y = correlated(20, 4)
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        riata.best_subset(X, y, **{"k": 2} | bad)


def test_refuses_nan_and_many_targets():
    X, y = correlated(20, 4)
    with pytest.raises(ValueError, match="one target"):
        riata.best_subset(X, X, 2)
    X[3, 2] = np.nan
    with pytest.raises(ValueError, match="column 2 of X contains NaN"):
        riata.best_subset(X, y, 2)


def test_hard_threshold():
    assert riata.hard_threshold([-3, -1, 0.5, 1, 2], 1).tolist() == [-3, 0, 0, 0, 2]
    assert riata.hard_threshold(2, [1, 3, np.inf]).tolist() == [2, 0, 0]
    with pytest.raises(ValueError, match="t must not be negative"):
        riata.hard_threshold(1, -1)
    with pytest.raises(ValueError, match="t has shape"):
        riata.hard_threshold(np.ones((2, 3)), [1, 2])
    assert not np.signbit(riata.hard_threshold(-1, 2))
