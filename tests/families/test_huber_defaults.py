"""The default delta follows the noise, and outliers do not choose alpha."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import riata


def problem(n=300, p=8, signal=100.0, outliers=15, size=1e4):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return X, signal * X[:, :3].sum(axis=1) + rng.standard_normal(n) + size * (
        np.arange(n) < outliers
    )


def delta(X, y, **options):
    return riata.solve(X, y, 1e300, loss="huber", **options).huber_delta


@pytest.mark.parametrize("size", [100, 1e30])
@pytest.mark.parametrize(("p", "signal"), [(8, 0), (8, 100), (8, 1e6), (150, 5), (900, 100)])
def test_delta_follows_the_noise(p, signal, size):
    assert delta(*problem(300, p, signal, size=size)) == pytest.approx(1.45, rel=0.3)


def test_delta_is_the_same_in_any_units_and_for_any_kind_of_x():
    X, y = problem()
    expected, offset = delta(X, y), 1e3 * np.sin(np.arange(300))
    found = [
        delta(X, 1e-9 * y) * 1e9,
        delta(X, 1e4 - y),
        delta(X * np.geomspace(1e-6, 1e6, 8) + 5, y),
        delta(sparse.csr_array(X), y),
        delta(aslinearoperator(X), y),
        delta(X, y + offset, offset=offset),
        delta(X, y, l1_ratio=0, feature_groups=np.arange(8) % 2),
        delta(np.c_[X, y], y, penalty_factor=[1] * 8 + [np.inf]),
        riata.path(X, y, loss="huber", alphas=2).huber_delta,
        riata.cross_validate(X, y, loss="huber", alphas=[1]).best.huber_delta,
    ]
    assert_allclose(found, expected)
    assert_allclose(delta(X, np.c_[y, 7 * y]), [expected, 7 * expected])


@pytest.mark.parametrize("p", [8, 400])
def test_weights_give_the_delta_of_repeated_rows(p):
    (X, y), counts = problem(100, p, outliers=3), np.arange(100) % 4
    repeated = delta(X.repeat(counts, axis=0), y.repeat(counts))
    assert delta(X, y, sample_weight=counts) == pytest.approx(repeated)


@pytest.mark.parametrize("tied", [120, 180, 199])
def test_one_outlier_beside_ties(tied):
    x = np.r_[np.zeros(tied), np.linspace(1, 3, 200 - tied)]
    fit = riata.solve(x[:, None], np.r_[2 * x[:-1], 1e6], 0, loss="huber")
    assert abs(fit.intercept) < 2
    assert tied == 199 or fit.coef[0] == pytest.approx(2, abs=0.05)


def test_no_noise_does_not_empty_the_model():
    X, _ = problem()
    assert_allclose(riata.solve(X, X[:, 0], 0.01, loss="huber").coef, np.eye(8)[0], atol=0.02)


def test_delta_is_saved_and_relax_keeps_it():
    (X, y), file = problem(), io.BytesIO()
    Y, options = np.c_[y, 2 * y], {"loss": "huber", "huber_delta": [30, 0.5]}
    riata.solve(X, Y, 0.1, **options).save(file)
    file.seek(0)
    expected = riata.solve(X[:, :3], Y, 0, **options).coef
    assert_allclose(riata.relax(riata.load(file), X, Y).coef[:, :3], expected, atol=0.3)
    file.seek(0)
    assert riata.relax(riata.load(file), X, Y).huber_delta.tolist() == [30, 0.5]


@pytest.mark.parametrize("options", [{}, {"huber_delta": 0.5}, {"scoring": "mae"}])
def test_one_outlier_does_not_move_the_one_standard_error_rule(options):
    near, far = (
        riata.cross_validate(*problem(200, 20, 2, 1, size), loss="huber", alphas=40, **options)
        for size in (0, 1e6)
    )
    assert abs(far.index_1se - near.index_1se) <= 2
    assert {0, 1, 2} <= set(far.best_1se.support)


@pytest.mark.parametrize("p", [20, 400])
def test_one_outlier_does_not_empty_the_selection(p):
    support = riata.path(*problem(200, p, 2, 1, 1e6), loss="huber", alphas=30).select().support
    assert support[:3].tolist() == [0, 1, 2]
    assert len(support) < 12
