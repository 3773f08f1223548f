"""Path.select and the information criteria."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import riata

CRITERIA = ["aic", "bic", "ebic"]


def problem(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, X[:, :4] @ [3, -3, 2, 2] + rng.standard_normal(n)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_textbook_formulas(criterion, l1_ratio):
    X, y = problem(100, 12)
    path = riata.path(X, y, alphas=np.geomspace(3, 1e-3, 30), l1_ratio=l1_ratio)
    df = []
    for fit in path:
        squares = np.linalg.svd((X - X.mean(axis=0))[:, fit.support], compute_uv=False) ** 2
        df.append((squares / (squares + 100 * fit.alpha * (1 - l1_ratio))).sum())
    price = {"aic": 2, "bic": np.log(100), "ebic": np.log(100) + np.log(12)}[criterion]
    expected = 100 * np.log(((y[:, None] - path.predict(X)) ** 2).mean(axis=0)) + price * np.array(
        df
    )
    assert_allclose(path.criterion(criterion), expected, rtol=1e-6)
    assert path.select(criterion).alpha == path.alphas[expected.argmin()]


@pytest.mark.parametrize("p", [75, 80, 500])
@pytest.mark.parametrize("weight", [None, 3, 1e-3])
@pytest.mark.parametrize("seed", range(3))
def test_does_not_choose_to_interpolate(p, weight, seed):
    path = riata.path(
        *problem(80, p, seed), eps=1e-5, sample_weight=weight, frequency_weights=weight == 3
    )
    aic, bic, ebic = (path.select(criterion).support for criterion in CRITERIA)
    assert len(ebic) <= len(bic) <= len(aic) < 45
    assert set(ebic) >= {0, 1, 2, 3}
    assert weight == 3 or len(ebic) < 15


@pytest.mark.parametrize("criterion", CRITERIA)
def test_weights_are_repeats_or_relative(criterion):
    X, y = problem(60, 8)
    counts = np.arange(60) % 4

    def values(X, y, weights=None, **options):
        return riata.path(X, y, alphas=20, sample_weight=weights, **options).criterion(criterion)

    repeated = values(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(values(X, y, counts, frequency_weights=True), repeated)
    assert_allclose(values(X, y, counts), values(X, y, counts * np.pi))
    with pytest.raises(ValueError, match="sums to 1"):
        values(X, y, counts / 90, frequency_weights=True)
    assert_allclose(values(X, y, np.full(60, 1 / 60)), values(X, y))


def test_targets_add_up():
    X, y = problem(60, 8)
    Y, alphas = np.c_[y, X[:, 6] - y / 9], np.geomspace(3, 1e-3, 20)
    separate = sum(riata.path(X, each, alphas=alphas).criterion("bic") for each in Y.T)
    path = riata.path(X, Y, alphas=alphas)
    assert_allclose(path.criterion("bic"), separate)
    assert path.select("bic").coef.shape == (2, 8)


def test_exact_fits_and_tiny_samples():
    X, y = problem(40, 8)
    assert riata.path(X, np.ones(40)).select("aic").support.size == 0
    assert riata.path(X, X[:, 2], eps=1e-12).select("bic").support.tolist() == [2]
    assert riata.path(X[:3], y[:3]).select("bic").support.size == 0


def test_bad_arguments_are_named():
    path = riata.path(*problem(40, 8))
    with pytest.raises(ValueError, match="criterion must be one of"):
        path.select("cp")
    with pytest.raises(ValueError, match="gamma"):
        path.select("ebic", gamma=2)


def test_estimated_degrees_of_freedom_are_close_on_independent_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 300))
    path = riata.path(X, X @ rng.normal(size=300), l1_ratio=0.5, alphas=6, eps=0.01)
    used = X[:, path[-1].support]
    spectrum = np.linalg.eigvalsh(np.cov(used.T, ddof=0))
    assert len(spectrum) > 200
    assert path.df[-1] == pytest.approx(np.sum(spectrum / (spectrum + path.alphas[-1] / 2)), 0.02)


@pytest.mark.parametrize("solver", ["auto", "fista"])
@pytest.mark.parametrize("grouped", [False, True])
def test_degrees_of_freedom_on_clusters_of_columns(grouped, solver):
    rng = np.random.default_rng(0)
    F = rng.standard_normal((150, 5))
    X = np.repeat(F, 80, axis=1) + 0.1 * rng.standard_normal((150, 400))
    y, groups = F.sum(axis=1) + rng.standard_normal(150), np.arange(400) // (4 if grouped else 1)
    options = {"feature_groups": groups} if grouped else {}
    path = riata.path(X, y, l1_ratio=0.1, eps=1e-2, alphas=20, solver=solver, **options)
    for fit, df in zip(path, path.df, strict=True):
        w, same = fit.coef[fit.support], np.equal.outer(*[groups[fit.support]] * 2)
        norms, H = np.sqrt(same @ w**2), np.atleast_2d(np.cov(X[:, fit.support].T, bias=True))
        bend = (np.eye(len(w)) - same * np.outer(w, w) / norms**2) * np.sqrt(same.sum(1)) / norms
        P = fit.alpha * (0.9 * np.eye(len(w)) + 0.1 * bend)
        exact = np.trace(np.linalg.solve(H + P, H)) if len(w) else 0
        assert df == pytest.approx(exact, rel=0.15, abs=1.5)


def test_aic_is_not_misled_by_the_zeros_of_a_tweedie_y():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(4000, 20))
    claims = rng.poisson(0.07 * np.exp(0.5 * X[:, 0]))
    y = rng.gamma(claims, 2000)
    path = riata.path(X, y, loss="tweedie", alphas=20, eps=1e-3)
    # With exponential claims, the variance is 2 * 2000 * mu, and so the scale is about this.
    scale = 4000 / np.sqrt(y.mean())
    assert_allclose(path.criterion("aic") - 2 * path.df, 2 * 4000 * path.losses / scale, rtol=0.25)


def test_the_binomial_likelihood_counts_the_trials():
    rng = np.random.default_rng(0)
    X, trials = rng.normal(size=(24, 5)), rng.integers(50, 300, 24)
    hits = rng.binomial(trials, special.expit(0.4 * X[:, 0]))
    path = riata.path(X, hits / trials, loss="binomial", sample_weight=trials, alphas=20)
    likelihood = stats.binom.logpmf(hits, trials, path.predict(X).T).sum(axis=1)
    assert np.ptp(path.criterion("bic") + 2 * likelihood - np.log(24) * path.df) < 1e-6


def test_a_wide_cox_model_does_not_choose_the_fit_that_orders_all_events():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 400))
    y = np.c_[rng.exponential(np.exp(X[:, 1] - X[:, 0])), rng.random(80) < 0.7]
    assert 2 <= len(riata.path(X, y, loss="cox", alphas=25).select("bic").support) <= 8
