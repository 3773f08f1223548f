"""Seeded hard problems: no gap is false, and no fit misses the estimate without a warning.

Each fit's rival is the point that the oracle's own Newton method reaches from it, in extended
precision. (L-BFGS-B, which judges the other tests, gets nowhere near the optimum of these.)
RIATA_CASES sets how many cases are tried, and RIATA_FIRST_SEED where they begin.
"""

import os
import warnings

import numpy as np
import pytest
from oracle import KINKED, LOSSES, Oracle, solve_kinked
from problems import (
    L2_SOLVERS,
    LAYOUTS,
    pick,
    random_blocks,
    random_matrix,
    random_options,
    random_parameter,
    random_response,
    random_signal,
    solvers_for,
)
from survival import CoxOracle, random_survival

import riata
from riata._solvers import costs

FIRST_SEED = int(os.environ.get("RIATA_FIRST_SEED", 0))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("RIATA_CASES", 150)))
ESTIMATE = 1e-6  # of the null objective, at the default tol


def near_twins(rng, X):
    parents = rng.integers(max(X.shape[1] // 3, 1), size=X.shape[1])
    return X[:, parents] + 10 ** -rng.uniform(1, 7) * rng.normal(size=X.shape)


def powers(rng, X):
    low, high = pick(rng, [(0, 1), (20, 70), (1990, 2020)])
    degree = rng.integers(2, min(X.shape[1], 4 if low > 100 else 10) + 1)
    X[:, :degree] = np.vander(rng.uniform(low, high, len(X)), degree + 1, increasing=True)[:, 1:]
    return X


def huge_entries(rng, X):
    count = rng.integers(1, 4)
    rows, columns = rng.permutation(len(X))[:count], rng.integers(X.shape[1], size=count)
    X[rows, columns] = rng.choice([-1, 1], count) * 10 ** rng.uniform(4, 22, count)
    return X


KINDS = {"plain": lambda rng, X: X} | {f.__name__: f for f in (near_twins, powers, huge_entries)}


def hard_problem(rng, losses=("squared", "squared", *LOSSES)):
    loss, blocks = pick(rng, losses), pick(rng, ["", "", "groups", "tasks"])
    outputs = 3 if loss == "multinomial" or blocks == "tasks" else 1
    n, p = pick(rng, [(40, 5), (60, 12), (100, 12), (25, 40)] * 15 + [(150, 260)])
    plain, kind = random_matrix(rng, n, p, pick(rng, [1, 1, 0.4])), pick(rng, KINDS)
    X = KINDS[kind](rng, plain.copy())
    source = plain if kind == "huge_entries" else (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-300)
    y = random_response(rng, random_signal(rng, np.sin(2 * source), outputs), loss)
    options = random_options(rng, n, p) if rng.random() < 0.5 else {}
    options |= {"loss": loss, "l1_ratio": pick(rng, [1, 1, 0.5, 0.05, 0])}
    if blocks:
        options = {k: v for k, v in options.items() if k not in ("bounds", "penalty_factor")}
        options |= random_blocks(rng, p, blocks)
        options["within_groups"] = pick(rng, [0, 0, 0.5, 0.99])
    if "sample_weight" in options:
        options["sample_weight"][: outputs + 1] = 1  # the rows that hold one of each class
    if loss == "huber":
        options["huber_delta"] = pick(rng, [1e-3, 0.1, 1.0])
    return X, y if outputs > 1 else y[:, 0], options | random_parameter(rng, loss)


def fits_of(rng, X, y, options):
    """Some fits by one of the functions, and whether it warned."""
    task = pick(rng, ["fit"] * 4 + ["path"] * 2 + ["cv"])
    solver = pick(rng, solvers_for(options) + ["auto"] * 4)
    X, alpha = LAYOUTS[pick(rng, LAYOUTS)](X), 10 ** -rng.uniform(0.7, pick(rng, [3, 3, 8]))
    alphas, options = np.geomspace(0.5, alpha, 12), options | {"solver": solver, "max_iter": 3000}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", riata.ConvergenceWarning)
        if task == "fit":
            is_penalised = rng.random() > 0.1 or solver in L2_SOLVERS
            fits = [riata.solve(X, y, alpha * is_penalised, **options)]
        elif task == "path":
            fits = list(riata.path(X, y, alphas=alphas, **options))
        else:
            train = [
                np.flatnonzero((np.arange(len(y)) % 3 != k) | (np.arange(len(y)) < 5))
                for k in (0, 1)
            ]
            folds = [(rows, np.arange(len(y))) for rows in train]
            fits = list(riata.cross_validate(X, y, alphas=alphas, cv=folds, **options).path)
    assert len(caught) <= 1
    return [fits[-1], *fits[rng.integers(len(fits)) : -1][:1]], bool(caught)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promise_holds_on_hard_problems(seed, monkeypatch):
    rng = np.random.default_rng([seed, 12])
    X, y, options = hard_problem(rng)
    if seed % 4 == 3:  # as if X were large enough for the L2 methods to be chosen
        monkeypatch.setattr(costs, "TINY", 0)
        options = {name: value for name, value in options.items() if name != "bounds"}
        options["l1_ratio"] = 0
    check_promise(rng, X, y, options, Oracle)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 4])
def test_the_promise_holds_for_the_cox_model(seed):
    rng = np.random.default_rng([seed, 15])
    n, p = pick(rng, [(40, 5), (60, 12), (25, 40)])
    plain = random_matrix(rng, n, p, pick(rng, [1, 1, 0.4]))
    y, own = random_survival(rng, random_signal(rng, plain)[:, 0])
    options = random_options(rng, n, p) if rng.random() < 0.5 else {}
    if "sample_weight" in options:
        options["sample_weight"][:2] = 1  # an event, and a row that outlasts it
    options |= own | {"l1_ratio": pick(rng, [1, 1, 0.5, 0.05, 0])}
    check_promise(rng, KINDS[pick(rng, KINDS)](rng, plain), y, options, CoxOracle)


def check_promise(rng, X, y, options, judge):
    fits, warned = fits_of(rng, X, y, options)
    for fit in fits:
        oracle = judge(X, y, fit.alpha, **options)
        excess = oracle.precise_objective(fit.coef, fit.intercept) - oracle.least_near(fit)
        gap, null = np.sum(fit.dual_gap), oracle.null_objective
        assert oracle.is_feasible(fit.coef)
        assert excess <= gap + 1e-11 * null
        assert gap < np.inf
        if not warned:
            assert np.all(fit.converged)
            assert excess <= ESTIMATE * null


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_the_promise_holds_at_kinks_on_hard_problems(seed):
    """The rivals are a linear programme's solution, where HiGHS finds one, and a tighter fit."""
    rng = np.random.default_rng([seed, 13])
    X, y, options = hard_problem(rng, KINKED)
    fits, warned = fits_of(rng, X, y, options)
    oracle = Oracle(X, y, fits[0].alpha, **options)
    with warnings.catch_warnings(action="ignore"):
        tight = riata.solve(X, y, fits[0].alpha, tol=1e-9, max_iter=3000, **options)
        rivals = [(tight.coef, tight.intercept)]
        if X.size < 2000 and (found := solve_kinked(oracle, rounds=8)) is not None:
            rivals.append((found[0], found[1] - found[0] @ oracle.means))
    least = min(oracle.precise_objective(*rival) for rival in rivals)
    excess = oracle.precise_objective(fits[0].coef, fits[0].intercept) - least
    assert oracle.is_feasible(fits[0].coef)
    assert excess - 1e-11 * oracle.null_objective <= np.sum(fits[0].dual_gap) < np.inf
    assert warned or excess <= ESTIMATE * oracle.null_objective
