"""The best subset: a local search for a good answer, then branch and bound to prove or beat it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riata._engine.tasks import Request, Task
from riata._inputs.data import read_data
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.types import Floats, Integers
from riata._results.fits import Fit
from riata._solvers.choice import Router
from riata._solvers.subset.branching import SubsetSearch
from riata._solvers.subset.local import fit_subset, swap, threshold
from riata._solvers.subset.regression import Regression

LARGEST_TREE = 2**24  # entries in the factors along one branch
LARGEST_FACTOR = 2048  # columns
SMALL_TREE = 1e7  # multiply-adds with no pruning, under which a good start saves nothing
QR_SPEED = 16  # multiply-adds that LAPACK does in the time of one of the search's
COPY = 1e-10  # the distance within which two unit columns are the same
EXACT_FIT = 1e-20  # a share of the null objective that is rounding
BOUND_ITERATIONS = 50


@dataclass(frozen=True, eq=False, repr=False)
class SubsetFit(Fit):
    """A `Fit` with at most `k` features, whose `converged` says that it is proven to be the best.

    `dual_gap` is its distance from a true lower bound on every subset's objective, and `n_iter`
    is the number of nodes that branch and bound visited.
    """

    k: int

    def __repr__(self) -> str:
        state = "proven best" if self.converged else f"NOT proven best, gap {self.dual_gap:.2g}"
        features = f"{len(self.support):,} of {len(self.coef):,} features"
        return f"SubsetFit(k={self.k}, {features}, objective {self.objective:.4g}, {state})"


class Choice(NamedTuple):
    features: Integers
    lower_bound: float | None  # as a share of the null objective; None if they are the best
    n_nodes: int = 0


def choose(problem: Regression, y: Floats, k: int, budget: float, session: Session) -> Choice:
    n, p = len(y), len(problem.usable)
    if min(k, p, problem.null) == 0:
        return Choice(np.empty(0, int), None)
    if k >= p:
        return Choice(problem.usable, None)
    if k == 1:
        return Choice(np.abs(problem.scores(problem.y[None])).argmax(axis=1), None)
    k, rows = min(k, n), min(n, p)
    affordable = n * p * rows <= QR_SPEED * budget
    if affordable and p <= LARGEST_FACTOR and k * rows * p <= LARGEST_TREE:
        found = _branch(problem.factor(), k, budget, session)
        return found._replace(features=problem.usable[found.features])
    best = threshold(problem, k, budget)
    session.report(0.5)
    best = swap(problem, best, k, problem.work + budget)
    if best.error <= EXACT_FIT:
        return Choice(best.features, None)
    return Choice(best.features, _all_features_bound(problem, y, session))


def _branch(factor: Floats, k: int, budget: float, session: Session) -> Choice:
    options = Options(read_data(factor[:, :-1]), fit_intercept=False)  # the problem on few rows
    small, order = Regression(options, factor[:, -1], session.runner), _candidates(factor)
    p, start = len(order), fit_subset(small, np.empty(0, int))
    if math.comb(p, min(k - 1, p // 2)) * p * p > min(SMALL_TREE, budget / 1000):
        start = swap(small, threshold(small, k, budget), k, budget)
    session.report(0.1)
    search = SubsetSearch(k, start.error, budget, session.runner)
    found = order[search.run(np.asarray(np.linalg.qr(factor[:, [*order, -1]], mode="r")))]
    features = found if len(found) else start.features
    if search.lower_bound == search.residual:
        return Choice(features, None, search.n_nodes)
    polished = swap(small, fit_subset(small, features), k, small.work + budget)
    features = polished.features if polished.error < search.residual else features
    return Choice(features, search.lower_bound, search.n_nodes)


def _candidates(factor: Floats) -> Integers:
    """The columns, weakest first, without the copies that would multiply the ties to explore."""
    columns, y = factor[:, :-1], factor[:, -1]
    cosines = np.tril(columns.T @ columns, -1)
    is_near, is_original = np.abs(cosines) > 1 - 1e-9, np.ones(len(cosines), bool)
    for j in np.flatnonzero(is_near.any(axis=1)):
        differences = columns[:, is_near[j]] * np.sign(cosines[j, is_near[j]]) - columns[:, [j]]
        is_original[j] = np.linalg.norm(differences, axis=0).min() > COPY
    order = np.argsort(np.abs(y @ columns), kind="stable")
    return order[is_original[order]]


def _all_features_bound(problem: Regression, y: Floats, session: Session) -> float:
    """No subset fits better than all features together, which on wide data fit exactly."""
    if len(problem.usable) >= problem.form.shape[0]:
        return 0.0
    brief = session.options.with_method(max_iter=BOUND_ITERATIONS)
    task, request = Task(brief.family, y[None], 1.0), Request(np.zeros(1))
    (full,) = Router(brief, [brief.weights]).solve([task], request, session).solutions
    return max((full.summary("objective") - full.summary("gap")).item() / problem.null, 0.0)
