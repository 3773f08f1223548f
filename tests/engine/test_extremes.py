"""Seeded cases at the edges: each gives a certified answer or a clear error, and changes no input.

RIATA_CASES sets how many cases each test tries, and RIATA_FIRST_SEED where they begin.
"""

import os
import pickle
import warnings
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import LOG_LINKS, LOSSES
from problems import (
    LAYOUTS,
    Case,
    pick,
    random_blocks,
    random_matrix,
    random_options,
    random_parameter,
    random_response,
    random_signal,
)
from scipy import sparse

import riata

FIRST_SEED = int(os.environ.get("RIATA_FIRST_SEED", 0))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("RIATA_CASES", 300)))
# Uneven free columns, constant counts, free columns that span the rows, and slow coupled outputs.
RARE_SEEDS = [3802, 4821, 7794, 8026, 4399, 6941, 9551, 12978, 6221, 10221]
# The losses that those seeds were drawn from. A longer list would give them other cases.
RARE_LOSSES = ["squared", "huber", "poisson", "logistic", "squared_hinge", "multinomial"]
LARGEST_POWER = 498  # 2**498 is 1e150, and scaling by a power of two is exact
ORDINARY = 2.0**120  # with units inside 1e-36 to 1e36, no fit may be refused
TOL = 1e-4


def degenerate_matrix(rng, n):
    p = pick(rng, [1, 2, 5, 17, 40, 130])
    X = random_matrix(rng, n, p, density=pick(rng, [1, 0.6, 0.1]))
    for j in rng.integers(p, size=rng.integers(2 + p // 3)):
        other = X[:, rng.integers(p)]
        X[:, j] = pick(rng, [other, -2 * other, 0.1, 0, np.arange(n) == rng.integers(n)])
    return X


def unit_case(rng, is_rare):
    """Any loss and options, with values near 1 and a minimiser."""
    losses = RARE_LOSSES if is_rare else list(LOSSES)
    loss, blocks = pick(rng, ["squared"] * 2 + losses), pick(rng, ["", "", "groups", "tasks"])
    outputs = 3 if loss == "multinomial" or blocks == "tasks" else 1
    n = max(pick(rng, [1, 2, 3, 9, 33, 70]), 1 if loss in ("squared", "huber") else outputs + 1)
    X = degenerate_matrix(rng, n)
    y = random_response(rng, random_signal(rng, X, outputs), loss)
    options = random_options(rng, *X.shape) | {"loss": loss, "l1_ratio": pick(rng, [1, 1, 0.5, 0])}
    if blocks:
        options = {k: v for k, v in options.items() if k not in ("bounds", "penalty_factor")}
        options |= random_blocks(rng, X.shape[1], blocks)
        options["within_groups"] = 0 if is_rare else pick(rng, [0, 0, 0.5, 0.99])
    if "sample_weight" in options:
        options["sample_weight"][: outputs + 1] = 1  # the rows that hold one of each class
    if "penalty_factor" in options and loss != "squared":
        options["penalty_factor"] = np.maximum(options["penalty_factor"], 0.1)
    if loss == "huber":
        options["huber_delta"] = pick(rng, [0.7, 3])
    options |= random_parameter(rng, loss)
    return Case(X, y if outputs > 1 else y[:, 0], 10 ** -rng.uniform(0, 2), options)


class Units(NamedTuple):
    """What each quantity is multiplied by."""

    columns: np.ndarray
    y: float
    eta: float
    objective: float


def random_units(rng, case):
    """Units in which the same problem can be stated."""
    options, p = case.options, case.X.shape[1]
    reach = pick(rng, [30, 120, LARGEST_POWER, LARGEST_POWER])
    powers = rng.integers(-reach, reach + 1, p + 1)
    if rng.random() < 0.2:
        powers = reach * np.sign(powers)
    columns, y = 2.0 ** powers[:p], 2.0 ** powers[p]
    standardize, mixed = options.get("standardize"), 0 < options["l1_ratio"] < 1
    if rng.random() < 0.5 or (not standardize and (mixed or "feature_groups" in options)):
        columns[:] = columns[0]
    if standardize:
        columns[case.oracle().units == 1] = 1  # a constant column is not standardised
    if options["loss"] in ("squared", "huber"):
        if mixed:  # the two penalties must scale alike
            y = 1.0 if standardize else columns[0]
        return Units(columns, y, y, y * y)
    if mixed and not standardize:
        columns[:] = 1
    if LOSSES[options["loss"]] in LOG_LINKS:  # an exposure takes up the units of y
        power = options.get("power", 2 if options["loss"] == "gamma" else 1)
        return Units(columns, y, 1, y ** (2 - power))
    return Units(columns, 1, 1, 1)


def rescaled(case, units):
    """The same problem in other units, or None if float64 cannot state its penalty."""
    X, y, alpha, options = case
    options = dict(options)
    degree = 2 if options["l1_ratio"] == 0 else 1
    columns = np.ones(1) if options.get("standardize") else units.columns
    alpha *= units.objective / units.eta**degree
    with np.errstate(over="ignore", under="ignore"):
        weights = alpha * columns**degree
    if not np.all((weights > 1e-305) & (weights < 1e305)):
        return None
    if np.ptp(columns):
        options["penalty_factor"] = options.get("penalty_factor", 1) * columns**degree
    else:
        alpha = weights[0]
    if "bounds" in options:
        options["bounds"] = tuple(side * units.eta / units.columns for side in options["bounds"])
    for name in {"offset", "huber_delta"} & set(options):
        options[name] = options[name] * units.eta
    if "dispersion" in options:
        options["dispersion"] /= units.y
    if LOSSES[options["loss"]] in LOG_LINKS:
        options["exposure"] = np.full(len(y), units.y)
    return Case(X * units.columns, y if units.y == 1 else y * units.y, alpha, options)


def attempt(X, y, alpha, options):
    """The fit or the refusal, and whether there was a warning."""
    before = pickle.dumps((X, y, options))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", riata.ConvergenceWarning)
        try:
            outcome = riata.solve(X, y, alpha, max_iter=3000, **options)
        except ValueError as error:
            outcome = error
    assert pickle.dumps((X, y, options)) == before
    return outcome, bool(caught)


def assert_same_answer(fit, plain, oracle, units, warned):
    """Back in the first units, `fit` is as near to `plain` as it claims to be."""
    coef, intercept = fit.coef * units.columns / units.eta, fit.intercept / units.eta
    objective, gap = oracle.objective(coef, intercept), fit.dual_gap / units.objective
    slack = 1e-9 * max(plain.objective, plain.null_objective, 1e-3)
    assert oracle.is_feasible(coef)
    assert fit.objective / units.objective == pytest.approx(objective, rel=1e-9, abs=slack)
    assert 0 <= gap < np.inf
    assert objective - plain.objective <= gap + slack
    assert plain.objective - objective <= plain.dual_gap + slack
    if not warned:
        assert fit.converged
        assert gap <= 2 * TOL * plain.null_objective + slack
        assert objective - plain.objective <= 2 * TOL / 100 * plain.null_objective + slack


@pytest.mark.parametrize("seed", sorted({*SEEDS, *RARE_SEEDS}))
def test_units_change_no_answer(seed):
    rng, scaled = np.random.default_rng(seed), None
    case = unit_case(rng, seed in RARE_SEEDS)
    while scaled is None:
        units = random_units(rng, case)
        scaled = rescaled(case, units)
    plain, plain_warned = attempt(*case)
    fit, warned = attempt(LAYOUTS[pick(rng, LAYOUTS)](scaled.X), *scaled[1:])
    sizes = np.append(units.columns, units.y)
    is_ordinary = sizes.min() >= 1 / ORDINARY and sizes.max() <= ORDINARY
    if isinstance(fit, ValueError):
        assert "float64" in str(fit)
        assert not is_ordinary
    else:
        assert_same_answer(fit, plain, case.oracle(), units, warned)
        assert plain_warned or not (warned and is_ordinary)


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_shared_support_converges_in_the_smallest_units(loss):
    rng, unit = np.random.default_rng(0), 2.0**-LARGEST_POWER
    X, Y = rng.normal(size=(30, 40)), rng.normal(size=(30, 3))
    options = {"loss": loss, "multi_task": True, "l1_ratio": 0.5}
    options["penalty_factor"] = np.geomspace(0.01, 1, 40)
    fit = riata.solve(X * unit, Y * unit, 0.01 * unit**2, max_iter=3000, **options)
    assert_allclose(fit.coef, riata.solve(X, Y, 0.01, **options).coef, atol=1e-2)


def damaged(rng, array):
    """With an entry changed, or of another length, type or shape."""
    if rng.random() < 0.4 or array.dtype.kind == "f" or not array.size:
        longer = np.append(array, array[-1:])
        return pick(rng, [array[:-1], array[1:], array[:0], longer, array[::-1], array[None]])
    array = array.astype(pick(rng, ["i2", "i4", "i8", "u4", "u8"]))
    place, limits = rng.integers(array.size), np.iinfo(array.dtype)
    near = max(int(array.flat[place]) + int(rng.integers(-3, 4)), limits.min)
    array.flat[place] = pick(rng, [min(near, limits.max)] * 3 + [0, limits.min, limits.max])
    return array


def entries(X):
    """What a compressed matrix stands for, by plain loops; None if it is malformed."""
    n_lines, length = X.shape if X.format == "csr" else X.shape[::-1]
    if not X.data.ndim == X.indices.ndim == X.indptr.ndim == 1 or len(X.data) != len(X.indices):
        return None
    starts, indices = X.indptr.tolist(), X.indices.tolist()
    if len(starts) != n_lines + 1 or starts[0] or starts != sorted(starts):
        return None
    if starts[-1] > len(indices) or not all(0 <= i < length for i in indices[: starts[-1]]):
        return None
    values = np.zeros((n_lines, length))
    for line in range(n_lines):
        for k in range(starts[line], starts[line + 1]):
            values[line, indices[k]] += X.data[k]
    return values if X.format == "csr" else values.T


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_sparse_structure_is_refused_or_read_as_it_stands(seed):
    rng = np.random.default_rng(seed)
    n = pick(rng, [2, 9, 33])
    X = pick(rng, [sparse.csc_array, sparse.csr_array])(degenerate_matrix(rng, n))
    for name in rng.choice(["data", "indices", "indptr"], pick(rng, [1, 1, 2]), replace=False):
        setattr(X, name, damaged(rng, getattr(X, name)))
    y, values, options = rng.normal(size=n), entries(X), {"l1_ratio": 0.5, "tol": 1e-10}
    fit, _ = attempt(X, y, 0.1, options)
    if values is None:
        assert "X is a malformed sparse matrix" in str(fit)
    else:
        assert_allclose(fit.coef, riata.solve(values, y, 0.1, **options).coef, atol=1e-4)
