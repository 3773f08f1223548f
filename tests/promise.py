"""Assertions that hold a `Fit` to what the manual promises, by the oracle's own arithmetic."""

import itertools
import warnings

import numpy as np
import pytest
from problems import solvers_for

import riata

ROUNDING = 1e-10  # as a share of the objective


def excess(fit, oracle):
    """Checks what a fit says about itself. Returns how much worse than the oracle's it is."""
    objective = oracle.objective(fit.coef, fit.intercept)
    slack = ROUNDING * max(objective, oracle.null_objective)
    assert oracle.is_feasible(fit.coef)
    assert oracle.fit_intercept or not np.any(fit.intercept)
    assert fit.objective == pytest.approx(objective, rel=0, abs=10 * slack)
    assert fit.null_objective == pytest.approx(oracle.null_objective, rel=0, abs=10 * slack)
    return objective - oracle.optimum - slack


def assert_gap_is_a_bound(fit, oracle, tol=1e-4):
    assert 0 <= fit.dual_gap < np.inf
    assert excess(fit, oracle) <= fit.dual_gap
    assert fit.converged == (fit.dual_gap <= 2 * tol * fit.null_objective)


def assert_promise(fit, oracle, tol=1e-4):
    """The proven part exactly, and the estimated parts to within a factor of two."""
    assert fit.converged
    assert_gap_is_a_bound(fit, oracle, tol)
    assert excess(fit, oracle) <= 2 * tol / 100 * oracle.null_objective
    penalised = (oracle.l1 > 0) & (not oracle.is_kinked)  # the oracle knows one slope at a kink
    violations = oracle.violations(fit.coef, fit.intercept)
    assert np.all(violations[penalised] <= 2 * 100 * tol * oracle.l1[penalised])


def check_short_fits(case, oracle):
    """A fit with few iterations has a true gap, and either keeps the promise or warns once."""
    X, y, alpha, options = case
    for solver, max_iter in itertools.product(solvers_for(options), (1, 2, 5)):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", riata.ConvergenceWarning)
            fit = riata.solve(X, y, alpha, solver=solver, max_iter=max_iter, **options)
        assert fit.n_iter <= max_iter
        assert len(caught) <= 1
        (assert_gap_is_a_bound if caught else assert_promise)(fit, oracle)
