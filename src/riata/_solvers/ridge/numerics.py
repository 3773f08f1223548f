"""What float64 can resolve, and the products of stacked vectors that every method uses."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from riata._engine.tolerance import estimate_share, gap_target
from riata._kernels.types import Floats

EPSILON = float(np.finfo(float).eps)
NOISE = 16 * EPSILON  # a bound on the relative rounding error of a sum
DEPENDENT = 1e-13  # columns of length 1 with a combination this short count as dependent
HARMLESS = 1e-8  # a relative change in the fitted values whose square is under rounding
PESSIMISM = 4  # how many times a bound on rounding exceeds the likely error


def squares(vectors: Floats) -> Any:
    return np.einsum("...i,...i->...", vectors, vectors)


def times(vectors: Floats, matrix: Floats) -> Floats:
    """`vectors @ matrix` as one product, however many axes come before the last."""
    *front, length = vectors.shape
    return (vectors.reshape(math.prod(front), length) @ matrix).reshape(*front, matrix.shape[1])


def rank_of(sizes: Floats, shape: tuple[int, ...]) -> int:
    """How many singular values or pivots, of a matrix with unit columns, are more than rounding."""
    likely = EPSILON * np.sqrt(max(shape))  # which passes DEPENDENT at 200,000 rows
    limit = min(16 * likely * sizes.max(initial=0), max(likely, DEPENDENT))
    return int(np.count_nonzero(sizes > limit))


def allowed_excess(tol: float, null: Floats | float, rounding: Floats) -> Any:
    """The promised share of the null objective, or as little as rounding can show."""
    return np.maximum(estimate_share(tol) * null, gap_target(0, null, 0, rounding))


def objective_rounding(magnitude: Floats, loss: Floats) -> Floats:
    """What float64 leaves unknown about a loss whose residuals sum terms of this magnitude."""
    error = NOISE * magnitude
    return np.asarray(error * (error + np.sqrt(2 * loss)))
