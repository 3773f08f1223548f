"""Categories with too many levels for a Newton step, judged by the optimality conditions."""

import numpy as np
import pandas as pd

import riata


def shops(n, n_shops, seed):
    rng = np.random.default_rng(seed)
    codes = {"shop": rng.integers(n_shops, size=n), "region": rng.integers(20, size=n)}
    eta = 0.5 * rng.normal(size=n_shops)[codes["shop"]] + 0.02 * codes["region"]
    return pd.DataFrame(codes).astype("category"), eta + rng.normal(size=n)


def assert_optimal(fit, frame, y):
    residual = (y - fit.predict(frame)) / len(y)
    scores = np.concatenate([np.bincount(frame[name].cat.codes, residual) for name in frame])
    assert np.abs(scores).max() < 1.02 * fit.alpha
    assert np.abs(scores / fit.alpha - np.sign(fit.coef))[fit.support].max() < 0.02


def test_descent_does_not_crawl_along_the_sum_of_the_levels():
    frame, y = shops(50_000, 10_000, 2)
    fit = riata.solve(frame, y, 1e-6)
    assert_optimal(fit, frame, y)
    assert fit.n_iter < 500  # crawling takes over 2,000


def test_a_path_on_so_many_rows_that_the_engine_spares_memory():
    frame, y = shops(2**21, 8000, 0)
    path = riata.path(frame, y, alphas=np.geomspace(1e-4, 1e-5, 5))
    for fit in path[0], path[-1]:
        assert_optimal(fit, frame, y)
