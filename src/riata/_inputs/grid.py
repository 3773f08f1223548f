"""The alphas of a path."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from riata._inputs.arrays import count, floats, number
from riata._inputs.options import Options
from riata._kernels.types import Floats


class Grid(NamedTuple):
    """Alphas that are yet to be placed. Called with alpha_max, it gives them."""

    size: int
    eps: float | None
    depth: float  # what stands in for an `eps` of None

    def __call__(self, largest: float) -> Floats:
        if largest == np.inf:
            raise ValueError("alpha_max overflows float64: l1_ratio or penalty_factor is too small")
        # With nothing to explain, every alpha gives the same fit.
        alphas: Floats = (largest or 1.0) * (self.eps or self.depth) ** np.linspace(0, 1, self.size)
        return alphas

    def spanning(self, largest: float, smallest: float) -> Floats:
        """The alphas for ridge, which has no alpha_max but takes both ends from X's spectrum."""
        return self(largest) if self.eps else np.geomspace(largest, smallest, self.size)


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
