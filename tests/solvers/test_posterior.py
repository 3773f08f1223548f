"""The ridge posterior, against dense Gaussian algebra."""

import pickle

import numpy as np
import pytest
from scipy import linalg, optimize, sparse, stats
from test_constrained import case

import riata


def covariance(X, alpha, precisions, intercept):
    """Of the coefficients and then the intercept, over the noise's variance."""
    design = np.c_[X, np.ones((len(X), int(intercept)))]
    prior = np.r_[len(X) * alpha * precisions, np.zeros(int(intercept))]
    return np.linalg.inv(design.T @ design + np.diag(prior))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("p", [12, 150])
def test_spreads_equal_the_closed_form(p, standardize, intercept, layout):
    X, y, _ = case("plain", p)
    X[:, 5], X[:, 6], new = 2, X[:, 0], case("plain", p, seed=1)[0]
    factor = np.linspace(0.5, 2, p)
    options = {"standardize": standardize, "fit_intercept": intercept, "penalty_factor": factor}
    fit = pickle.loads(pickle.dumps(riata.ridge_posterior(layout(X), y, 0.3, **options)))
    units = np.where(standardize & (X.std(axis=0) > 0), X.std(axis=0), 1)
    full = fit.noise_std**2 * covariance(X, 0.3, factor * units**2, intercept)
    rows = np.c_[new, np.ones((60, int(intercept)))]
    variances = np.einsum("ij,jk,ik->i", rows, full, rows)
    np.testing.assert_allclose(
        fit.coef, riata.solve(X, y, 0.3, l1_ratio=0, **options).coef, atol=1e-9
    )
    np.testing.assert_allclose(fit.coef_std, np.sqrt(full.diagonal()[:p]), rtol=1e-7)
    np.testing.assert_allclose(fit.predict_std(layout(new), noise=False) ** 2, variances, rtol=1e-7)
    np.testing.assert_allclose(fit.predict_std(new) ** 2, variances + fit.noise_std**2, rtol=1e-7)


@pytest.mark.parametrize("p", [12, 150])
def test_shrinkage_is_that_of_each_singular_direction(p):
    X, y, _ = case("plain", p)
    fit, free = riata.ridge_posterior(X, y, 0.3), riata.solve(X, y, 0)
    values = linalg.svdvals(X - X.mean(axis=0))[: min(p, 59)]
    np.testing.assert_allclose(fit.singular_values, values)
    np.testing.assert_allclose(fit.shrinkage, values**2 / (values**2 + 60 * 0.3))
    np.testing.assert_allclose(
        fit.directions @ fit.coef, fit.shrinkage * (fit.directions @ free.coef)
    )


@pytest.mark.parametrize("known", [None, 2.0])
@pytest.mark.parametrize("p", [12, 70])
def test_alpha_maximises_the_evidence(p, known):
    X, y, _ = case("plain", p)
    contrasts = linalg.null_space(np.ones((1, 60))).T  # which the intercept does not reach
    kernel = contrasts @ X @ X.T @ contrasts.T

    def cost(logs):
        variance = (known or np.exp(logs[1])) ** 2
        full = variance * (np.eye(59) + kernel / 60 / np.exp(logs[0]))
        return -stats.multivariate_normal.logpdf(contrasts @ y, cov=full)

    alpha, noise = np.exp(optimize.minimize(cost, [0, 0]).x)
    fit = riata.ridge_posterior(X, y, noise_std=known)
    assert (fit.alpha, fit.noise_std) == pytest.approx((alpha, known or noise), rel=1e-3)


def test_alpha_zero_gives_the_standard_errors_of_least_squares():
    X, y, _ = case("plain", 1 + 4)
    fit, line = riata.ridge_posterior(X[:, :1], y, 0), stats.linregress(X[:, 0], y)
    assert (*fit.coef, *fit.coef_std) == pytest.approx((line.slope, line.stderr))


def test_frequency_weights_equal_repeated_rows():
    X, y, _ = case("plain", 12)
    counts = np.arange(60) % 3
    weighted = riata.ridge_posterior(X, y, sample_weight=counts, frequency_weights=True)
    repeated = riata.ridge_posterior(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.alpha == pytest.approx(repeated.alpha)
    np.testing.assert_allclose(weighted.predict_std(X), repeated.predict_std(X))


def test_other_weights_give_the_standard_errors_of_weighted_least_squares():
    X, y, _ = case("plain", 12)
    weights, A = 500.0 * (1 + np.arange(60) % 3), np.c_[X, np.ones(60)]
    inverse = np.linalg.inv(A.T * weights @ A)
    variance = weights @ (y - A @ inverse @ (A.T * weights @ y)) ** 2 / (60 - 13)
    found = riata.ridge_posterior(X, y, 0, sample_weight=weights).coef_std
    np.testing.assert_allclose(found, np.sqrt(variance * inverse.diagonal()[:12]))


def test_targets_have_their_own_noise():
    X, y, _ = case("plain", 12)
    one, both = riata.ridge_posterior(X, y), riata.ridge_posterior(X, np.c_[y, 3 * y])
    np.testing.assert_allclose(both.coef_std, np.outer([1, 3], one.coef_std))
    np.testing.assert_allclose(both.predict_std(X), np.outer(one.predict_std(X), [1, 3]))


def test_degenerate_data():
    X, y, _ = case("plain", 12)
    exact = riata.ridge_posterior(X, X[:, 0])
    np.testing.assert_allclose(exact.coef, np.eye(12)[0], atol=1e-7)
    assert exact.noise_std < 1e-4
    assert riata.ridge_posterior(X, np.ones(60)).noise_std == 0
    assert riata.ridge_posterior(np.ones((60, 2)), y).noise_std == pytest.approx(y.std(ddof=1))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"loss": "huber"}, "loss"),
        ({"l1_ratio": 1}, "l1_ratio"),
        ({"bounds": (0, 1)}, "bounds"),
        ({"penalty_factor": 0}, "penalty_factor"),
        ({"noise_std": 0}, "noise_std"),
        ({"alpha": 0}, "alpha=0"),
    ],
)
def test_refusals(arguments, named):
    X, y, _ = case("plain", 150)
    with pytest.raises(ValueError, match=named):
        riata.ridge_posterior(X, y, **arguments)
