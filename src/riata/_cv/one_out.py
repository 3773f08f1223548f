"""Ridge's leave-one-out predictions, with no refit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from riata._cv.folds import Folds
from riata._engine.tasks import Task
from riata._inputs.session import Session
from riata._kernels.types import Floats, Integers
from riata._solvers.choice import Router

ACCURACY = 1e-10  # of the interpolation between alphas
REFITTED_ROWS, REFITTED_WORK = 1000, 2e10  # the most rows, and multiplications for all refits


def has_closed_form(folds: Folds, router: Router) -> bool:
    """The formula keeps the column scales of all rows, so a small standardised X is refitted."""
    if not (folds.leave_one_out and router.is_linear):
        return False
    n, p = len(folds), router.options.n_features
    is_small = n <= REFITTED_ROWS and n * n * p * min(n, p) <= REFITTED_WORK
    return not (router.options.standardize and is_small)


def residuals(
    router: Router, tasks: Sequence[Task], alphas: Floats, rows: Integers, session: Session
) -> Floats:
    """The leave-one-out residuals, as rows x alphas x outputs.

    The formula drops row i's weight s_i and leaves the others alone, whereas a fold's weights sum
    to 1 again. So the fold at alpha is the formula at alpha (1 - s_i), which is interpolated
    between a few multipliers that all rows share: just one, if their weights are equal.
    """
    places = np.log(np.maximum(1 - router.options.weights[rows], np.finfo(float).eps))
    nodes = _chebyshev_nodes(places.min(), places.max())
    total = np.zeros((len(alphas), sum(len(task.target) for task in tasks), len(rows)))
    for node in nodes:
        others = nodes[nodes != node, None]
        lagrange = ((places - others) / (node - others)).prod(axis=0)
        total += lagrange * router.leave_one_out(tasks, alphas * np.exp(node), session)[..., rows]
    return total.transpose(2, 0, 1)


def _chebyshev_nodes(low: float, high: float) -> Floats:
    """Nodes that interpolate to `ACCURACY` a function whose poles are pi off the real axis."""
    half = (high - low) / 2
    count = int(np.ceil(-np.log(ACCURACY) / np.arcsinh(np.pi / max(half, ACCURACY))))
    return np.asarray(low + half * (1 + np.cos(np.pi * (np.arange(count) + 0.5) / count)))
