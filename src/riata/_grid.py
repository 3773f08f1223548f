"""The alphas of a path."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from riata._arrays import count, floats, number
from riata._options import Options
from riata._types import Floats


def read_alphas(alphas: Any, eps: Any, options: Options) -> Floats | Callable[[float], Floats]:
    """The given values in decreasing order, or the function that makes a grid from alpha_max."""
    if eps is not None and not 0 < number(eps, "eps", 0, 1):
        raise ValueError("eps must be greater than 0")
    if isinstance(alphas, int | np.integer):
        size = count(alphas, "alphas")
        depth = eps or (1e-2 if options.n_features > options.n_rows else 1e-4)
        # With nothing to explain, every alpha gives the same fit.
        return lambda largest: (largest or 1.0) * depth ** np.linspace(0, 1, size)
    values = floats(alphas, "alphas")
    if values.ndim != 1 or len(values) == 0:
        raise ValueError("alphas must be a count, or a list of one or more values")
    values = np.sort(values)[::-1].copy()
    if values[-1] < 0:
        raise ValueError("alphas must not be negative")
    return values
