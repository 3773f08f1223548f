"""Gradient methods reach a small alpha by way of larger ones."""

import numpy as np
import pytest
from oracle import Oracle
from promise import assert_gap_is_a_bound, assert_promise

import riata


def wide_problem(loss):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 600)) + rng.standard_normal((60, 1))
    y = X[:, :10] @ rng.standard_normal(10) + rng.standard_normal(60)
    y = y if loss == "squared" else y > 0
    return X, y, riata.alpha_max(X, y, loss=loss) / 300


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_fit_that_ends_on_the_way_is_judged_at_its_own_alpha(loss):
    X, y, alpha = wide_problem(loss)
    oracle, options = Oracle(X, y, alpha, loss=loss), {"loss": loss, "solver": "fista"}
    assert_promise(riata.solve(X, y, alpha, **options), oracle)
    for max_iter in (3, 20, 60):
        with pytest.warns(riata.ConvergenceWarning):
            fit = riata.solve(X, y, alpha, max_iter=max_iter, **options)
        assert fit.n_iter == max_iter
        assert_gap_is_a_bound(fit, oracle)


def test_a_given_start_is_not_sent_back_to_larger_alphas():
    X, y, alpha = wide_problem("squared")
    start = riata.solve(X, y, alpha, tol=1e-10).coef
    assert riata.solve(X, y, alpha, solver="fista", coef_init=start).n_iter < 50
