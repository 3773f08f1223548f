"""A good subset with no proof: hard thresholding, then swaps of one feature for another."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack

from riata._design.statistics import as_array
from riata._kernels.types import Floats, Integers
from riata._solvers.subset.regression import Regression

DEPENDENT = 1e-12  # the squared length left of a column, under which a Gram matrix cannot see it
LEAST_GAIN = 1e-9  # the share of the error by which a subset must beat another
THRESHOLD_STEPS = (1.0, 0.5, 0.25)
SWAP_ENTRIES = 2**22  # in the table of all swaps, past which only promising features may enter
SWAP_COST = 40  # of one entry of that table, in multiply-adds


class Subset(NamedTuple):
    """The least-squares fit on independent columns."""

    features: Integers
    coef: Floats
    factor: Floats  # the lower Cholesky factor of their Gram matrix
    residuals: Floats
    error: float  # their sum of squares, which is 1 with no features

    def beats(self, other: Subset) -> bool:
        return self.error < other.error * (1 - LEAST_GAIN) - DEPENDENT**2


def fit_subset(problem: Regression, features: Integers) -> Subset:
    """Leaves out the features that depend on the others."""
    if len(features) == 0:
        return Subset(features, np.empty(0), np.empty((0, 0)), problem.y, 1.0)
    columns, coef = problem.columns(features), np.zeros(len(features))
    problem.work += columns.size * len(features) + len(features) ** 3 / 3
    means = problem.form.basis @ columns
    gram = as_array(columns.T @ columns) - means.T @ means
    factor, pivots, rank, _ = lapack.dpstrf(gram, tol=DEPENDENT, lower=True)
    kept, factor = pivots[:rank] - 1, factor[:rank, :rank]
    coef[kept] = cho_solve((factor, True), (problem.y @ columns)[kept])
    residuals = problem.y - problem.form.project(columns @ coef)
    return Subset(features[kept], coef[kept], factor, residuals, float(residuals @ residuals))


def threshold(problem: Regression, k: int, budget: float) -> Subset:
    """Hard thresholding pursuit (Foucart, 2011): a gradient step, keep the largest, and refit.

    The size grows in stages, or else the first step would choose k copies of one signal.
    """
    best, size = fit_subset(problem, np.empty(0, int)), 0
    while True:
        growing, size = size < k, min(k, size + 1 + size // 4)
        better = _threshold_step(problem, best, size)
        best = better or best
        if not growing and (better is None or problem.work > budget):
            return best


def _threshold_step(problem: Regression, subset: Subset, size: int) -> Subset | None:
    scores = problem.scores(subset.residuals[None])[0]
    scores[subset.features] = 0
    entrants, trials = _largest(np.abs(scores), size), {}
    features = np.r_[subset.features, entrants[scores[entrants] != 0]]
    for step in (*THRESHOLD_STEPS, 1e-9):  # the last only fills the free places
        point = np.r_[subset.coef, step * scores[features[len(subset.coef) :]]]
        kept = np.sort(features[_largest(np.abs(point), size)])
        trials[kept.tobytes()] = kept
    fits = (fit_subset(problem, kept) for kept in trials.values())
    best = min(fits, key=lambda fit: fit.error)
    return best if best.beats(subset) else None


def swap(problem: Regression, subset: Subset, k: int, budget: float) -> Subset:
    """Make the best addition or swap, until none helps or the budget is spent."""
    if len(subset.features) == 0 or problem.work > budget:
        return subset
    promise = np.abs(problem.scores(subset.residuals[None])[0])
    promise[subset.features] = np.inf
    pool = _largest(promise, k + SWAP_ENTRIES // k)
    rows: dict[int, Floats] = {}  # each chosen feature's products with the pool
    while problem.work <= budget:
        new = np.array([j for j in subset.features if j not in rows])
        if len(new):
            rows.update(zip(new, problem.cross(new, pool), strict=True))
        rows = {j: rows[j] for j in subset.features}
        scores = problem.scores(subset.residuals[None])[0, pool]
        leaving, entering = _best_move(subset, np.array(list(rows.values())), scores, k)
        problem.work += k * len(pool) * (SWAP_COST + k / 8)
        trial = fit_subset(problem, np.union1d(np.delete(subset.features, leaving), pool[entering]))
        if not trial.beats(subset):
            break
        subset = trial
    return subset


def _best_move(subset: Subset, cross: Floats, scores: Floats, k: int) -> tuple[list[int], int]:
    """The places of the features to drop (none, if there is room), and of the one to add.

    A column with score c, and squared length d outside the subset's span, gains c^2 / d. Dropping
    feature i frees a unit direction, along which y has b_i and the column has t_i: that costs
    b_i^2, and makes the gain (c + b_i t_i)^2 / (d + t_i^2).
    """
    inverse = cho_solve((subset.factor, True), np.eye(len(cross)))
    along = inverse @ cross
    outside = 1 - np.einsum("ij,ij->j", along, cross)
    if len(cross) < k:
        return [], int(_gains(scores, outside).argmax())
    lengths = np.sqrt(inverse.diagonal())[:, None]
    along /= lengths
    freed = subset.coef[:, None] / lengths
    gains = _gains(scores + freed * along, outside + along**2) - freed**2
    leaving, entering = divmod(int(gains.argmax()), len(scores))
    return [leaving], entering


def _gains(scores: Floats, squares: Floats) -> Floats:
    return scores**2 / np.where(squares > 100 * DEPENDENT, squares, np.inf)


def _largest(values: Floats, count: int) -> Integers:
    if count >= len(values):
        return np.arange(len(values))
    return np.argpartition(-values, count)[:count]
