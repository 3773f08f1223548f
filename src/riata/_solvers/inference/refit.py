"""Fits with no penalty on a few columns of X."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from riata._engine.tasks import Request, Task
from riata._inputs.data import read_data
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.types import Floats, Integers
from riata._solvers.choice import Router

DEPENDENT = 1e-6  # the share of a column's norm that others must leave, for it to count as new
TOL = 1e-12


class Refit(NamedTuple):
    """`linear` and `residuals` have an entry for every row of X."""

    linear: Floats  # the linear predictor, without the offset
    residuals: Floats
    rank: int  # the number of parameters
    summaries: Floats

    def curvatures(self, task: Task) -> Floats:
        """Under a canonical link, the loss's second derivative depends only on the mean."""
        means = task.target[0] - self.residuals
        return np.fromiter(map(task.family.typical_curvature, means), float, len(means)).clip(0)


def unit_columns(options: Options, features: Integers) -> tuple[Floats, Floats]:
    """A dense copy of these columns, centred beside an intercept and of norm 1, and their norms."""
    weights = options.weights
    if len(features) == 0:
        return np.empty((options.n_rows, 0)), np.empty(0)
    columns = options.data.design.dense_columns(features, np.zeros(len(features)))
    if options.fit_intercept:
        columns = columns - columns[weights.argmax()]  # so that a constant column is exactly 0
        columns -= weights @ columns
    norms = np.sqrt(weights @ columns**2)
    return columns / np.where(norms > 0, norms, 1), norms


def orthonormal(columns: Floats, weights: Floats) -> Floats:
    """A basis of the span of `columns`, whose norms are about 1 or less, under these weights."""
    squares, directions = np.linalg.eigh(columns.T @ (weights[:, None] * columns))
    is_new = squares > DEPENDENT**2
    return np.asarray(columns @ (directions[:, is_new] / np.sqrt(squares[is_new])))


def with_intercept(columns: Floats, options: Options) -> Floats:
    return np.column_stack([columns, np.ones(len(columns))]) if options.fit_intercept else columns


def refit(options: Options, task: Task, features: Integers, session: Session) -> Refit:
    """The fit on these features, which may depend on each other."""
    weights, family = options.weights, task.family
    basis = orthonormal(with_intercept(unit_columns(options, features)[0], options), weights)
    linear, summaries = basis @ (weights * task.target[0] @ basis), np.empty((0, 0))
    if basis.shape[1] and not family.is_quadratic:
        settings: dict[str, Any] = {"loss": options.loss, "max_iter": options.max_iter, "tol": TOL}
        narrow = Options(read_data(basis), sample_weight=weights, fit_intercept=False, **settings)
        (solved,) = Router(narrow, [weights]).solve([task], Request(np.zeros(1)), session).solutions
        linear, summaries = basis[:, solved.indices] @ solved.values, solved.summaries
    # A row of no weight may lie so far out that its mean would overflow.
    eta = np.where(weights > 0, linear + (0 if task.offset is None else task.offset), 0)
    return Refit(linear, family.residuals(task.target, eta)[0], basis.shape[1], summaries)
