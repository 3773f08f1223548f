"""The coefficients of the features of interest, and their jackknife covariance.

It sums the squares of what leaving out each cluster would change, after one Newton step. For rows
that is HC3 (MacKinnon and White, 1985), and for clusters CR3 (Bell and McCaffrey, 2002).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riata._engine.tasks import Task
from riata._inputs.options import Options
from riata._kernels.types import Floats, Integers
from riata._solvers.inference.clusters import Clusters
from riata._solvers.inference.refit import (
    DEPENDENT,
    Refit,
    orthonormal,
    unit_columns,
    with_intercept,
)

FLAT = 1e-6  # a curvature, over that of the null fit, at which a coefficient is going to infinity
LONE = 1e-6  # a share of the information on a coefficient, under which a cluster has none of it


class Dependent(Exception):
    """The feature at this place in `of` is a combination of the model's other columns."""


class Estimates(NamedTuple):
    coef: Floats
    std_error: Floats  # infinite where `is_separated` or `is_lone`
    is_separated: NDArray[np.bool_]  # the loss falls for ever along the coefficient
    is_lone: NDArray[np.bool_]  # one cluster alone determines it


def estimates(
    options: Options, task: Task, of: Integers, controls: Integers, fit: Refit, clusters: Clusters
) -> Estimates:
    """`fit` is on `of` and `controls`."""
    rows, k = clusters.rows, len(of)
    weights, curvatures = options.weights[rows], fit.curvatures(task)[rows]
    columns, norms = unit_columns(options, np.concatenate([of, controls]))
    own, others = (
        columns[rows, :k],
        orthonormal(with_intercept(columns[rows, k:], options), weights),
    )
    plain = _readers(own, others, weights)
    coef = weights * fit.linear[rows] @ plain
    # Curvatures are taken relative to the null fit's, and kept clear of 0 so that R has an inverse.
    typical = task.family.typical_curvature(float(options.weights @ task.target[0])) or 1.0
    curved = weights * np.maximum(curvatures / typical, FLAT**1.5)
    basis = orthonormal(np.column_stack([own, others]), weights)
    roots = np.sqrt(curved)
    Q, R = np.linalg.qr(roots[:, None] * basis)
    # A row's influence, times its Pearson residual, is what it adds to a coefficient's error.
    influence = Q @ np.linalg.solve(R.T, basis.T @ (weights[:, None] * plain))
    is_separated = FLAT * (influence**2).sum(axis=0) > weights @ plain**2
    residuals = weights * fit.residuals[rows] / (typical * roots)
    variances, is_lone = _jackknife(Q, influence, residuals, clusters)
    errors = np.where(is_separated | is_lone, np.inf, np.sqrt(variances))
    return Estimates(coef / norms[:k], errors / norms[:k], is_separated, is_lone & ~is_separated)


def _readers(own: Floats, others: Floats, weights: Floats) -> Floats:
    """Vectors whose weighted products with a linear predictor are the coefficients of `own`.

    `others` is an orthonormal basis of the other columns (Frisch, Waugh and Lovell).
    """
    left = own - others @ (others.T @ (weights[:, None] * own))
    R = np.asarray(np.linalg.qr(np.sqrt(weights)[:, None] * left, "r"), float)
    if (is_dependent := np.abs(R.diagonal()) < 10 * DEPENDENT).any():
        raise Dependent(int(is_dependent.argmax()))
    return np.asarray(np.linalg.solve(R, np.linalg.solve(R.T, left.T)).T)


def _jackknife(
    Q: Floats, influence: Floats, residuals: Floats, clusters: Clusters
) -> tuple[Floats, NDArray[np.bool_]]:
    """The variances of `residuals @ influence`, and which are lone. The hat matrix is `Q @ Q.T`."""
    variances, lost = np.zeros((2, influence.shape[1]))
    for alike, places in clusters.by_size():
        copies = clusters.copies[alike, None]
        if places.shape[1] == 1:
            U, squares = np.ones((len(alike), 1, 1)), (Q[places] ** 2).sum(axis=2)
        else:
            U, singular, _ = np.linalg.svd(Q[places], full_matrices=False)
            squares = singular**2
        # A direction that only this cluster informs, such as its own dummy, has no residual.
        room = 1 - squares / np.maximum(copies, 1)
        is_own, loads = room < LONE, U.swapaxes(1, 2) @ influence[places]
        inflated = np.einsum("cru,cr->cu", U, residuals[places]) / np.where(is_own, np.inf, room)
        variances += (np.einsum("cu,cuk->ck", inflated, loads) ** 2 / copies).sum(axis=0)
        lost += (loads[is_own] ** 2).sum(axis=0)
    return variances, lost > LONE * (influence**2).sum(axis=0)
