"""A default grid ends once the held-out error has turned, with the whole grid's choice."""

import numpy as np
import pytest

import riata
from riata._cv.turning import has_turned


def problem(seed, loss="squared", n=200, p=350):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    eta = X[:, :3].sum(axis=1)
    if loss == "poisson":
        return X, rng.poisson(np.exp(eta / 3))
    y = eta + 2 * rng.standard_normal(n)
    return X, y > 0 if loss == "logistic" else y


@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
@pytest.mark.parametrize("seed", [0, 2])
def test_the_choice_is_that_of_the_whole_grid(loss, seed):
    X, y = problem(seed, loss)
    short, whole = (riata.cross_validate(X, y, loss=loss, alphas=each) for each in (None, 100))
    size = len(short.alphas)
    assert size < len(whole.alphas) == 100
    assert (short.index_min, short.index_1se) == (whole.index_min, whole.index_1se)
    np.testing.assert_allclose(short.alphas, whole.alphas[:size], rtol=1e-13)
    np.testing.assert_allclose(short.fold_errors, whole.fold_errors[:size], rtol=5e-3)
    np.testing.assert_allclose(short.best.coef, whole.best.coef, atol=2e-3)


def test_a_given_eps_and_the_estimators_get_the_whole_grid():
    X, y = problem(0)
    assert len(riata.cross_validate(X, y, eps=1e-2).alphas) == 100
    assert len(riata.LassoCV().fit(X, y).alphas_) == 100
    assert len(riata.GLMRegressor(alpha="cv").fit(X, y).cross_validation_.alphas) == 100


@pytest.mark.parametrize("seed", range(3))
def test_a_rise_before_the_columns_in_small_units_is_crossed(seed):
    X, y = problem(seed, n=400, p=200)
    X[:, 3:40] *= 1000  # noise, which is overfitted before any true feature can enter
    assert riata.cross_validate(X, y).best.coef[:3] == pytest.approx(1, abs=0.5)


@pytest.mark.parametrize("max_features", [0, 3, 25])
def test_max_features_ends_a_stage(max_features):
    X, y = problem(0)
    found, expected = (
        riata.cross_validate(X, y, max_features=max_features, alphas=each) for each in (None, 100)
    )
    np.testing.assert_allclose(found.alphas, expected.alphas, rtol=1e-13)


def test_only_a_clear_rise_counts():
    steps, weights = np.arange(30.0)[:, None], np.full(3, 1 / 3)
    valley = np.abs(steps - 15) * np.ones(3)
    assert has_turned(valley, weights)
    assert not has_turned(valley[:20], weights)  # too soon
    assert not has_turned(np.maximum(15 - steps, 0) * np.ones(3), weights)  # a plateau
    assert not has_turned(
        np.where(steps > 15, valley * [3, 0, -0.1], valley), weights
    )  # one fold's
    assert not has_turned(np.where(steps > 15, valley / 10, valley), weights)  # slight
    assert not has_turned(valley[:, :1], np.ones(1))
