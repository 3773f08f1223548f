"""The alphas of a path."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._engine.tasks import Grid
from riata._inputs.arrays import count, floats, number
from riata._inputs.options import Options
from riata._kernels.types import Floats


def read_alphas(alphas: Any, eps: Any, options: Options) -> Floats | Grid:
    """The given values in decreasing order, or the function that makes a grid from alpha_max."""
    if eps is not None and not number(eps, "eps", 0, 1) > 0:
        raise ValueError("eps must be greater than 0")
    if isinstance(alphas, int | np.integer):
        return Grid(
            count(alphas, "alphas"), eps, 1e-2 if options.n_features > options.n_rows else 1e-4
        )
    values = floats(alphas, "alphas")
    if values.ndim != 1 or len(values) == 0:
        raise ValueError("alphas must be a count, or a list of one or more values")
    values = np.sort(values)[::-1].copy()
    if values[-1] < 0:
        raise ValueError("alphas must not be negative")
    return values
