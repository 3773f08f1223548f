"""Decides whether Gram matrices keep enough of X's digits, or the rows must be condensed by QR.

Rounding a Gram matrix moves the objective at w by about eps * (sum_j |w_j| std_j)^2. That matters
where nearly dependent columns have large coefficients that cancel.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from riata._dask.summary import Summary, pivoted_cholesky
from riata._engine.tasks import Grid
from riata._inputs.options import Options
from riata._kernels.types import Floats

# The share of a column's standard deviation that the others leave unexplained. Above the first
# it is known to ten digits, and below the second it cannot be told from zero.
DISTINCT, DEPENDENT = 1e-3, 1e-6
LEAST_CURVATURE = 1e-8  # of an L2 penalty, over the column's variance, that keeps w small
CORRELATION = 0.1  # of the best column with y, as a cautious guess at alpha_max


class Precision(NamedTuple):
    """What is known of the penalties that the summaries must serve."""

    alphas: Floats | Grid
    ratios: Sequence[float]
    options: Options

    def starts_with_qr(self) -> tuple[bool, bool]:
        """Whether to use QR on dense blocks, and on sparse ones, which it would make dense."""
        is_unpenalised = not isinstance(self.alphas, Grid) and 0 in self.alphas
        return is_unpenalised or 0 in self.ratios, is_unpenalised

    def is_met(self, summary: Summary) -> bool:
        """Columns must be distinct, or be dependent, as one-hot ones are, and held by a penalty."""
        if summary.gram is None:
            return True
        root, order, spreads = pivoted_cholesky(summary.covariance())
        shares = root.diagonal()
        if ((shares > DEPENDENT) & (shares < DISTINCT)).any():
            return False
        dependent = order[(shares > DEPENDENT).sum() :]
        dependent = dependent[spreads[dependent] > 0]
        return len(dependent) == 0 or bool(self._is_held(spreads)[dependent].all())

    def _is_held(self, spreads: Floats) -> Any:
        """For each column of [X, y], whether its penalty outweighs what the Gram matrix hides."""
        x, y = np.split(spreads, [self.options.n_features])
        x = np.ones_like(x) if self.options.standardize else x
        if isinstance(self.alphas, Grid):
            typical = np.median(x[x > 0]) if x.any() else 0
            alpha = (self.alphas.eps or self.alphas.depth) * CORRELATION * typical * y.max()
        else:
            alpha = self.alphas.min()
        strengths = alpha * (1 if self.options.factor is None else self.options.factor)
        ratios = np.array(self.ratios)[:, None]
        by_l1 = strengths * ratios >= DEPENDENT * x * y.max()
        by_l2 = strengths * (1 - ratios) >= LEAST_CURVATURE * x**2
        return np.append((by_l1 | by_l2).all(axis=0), np.zeros(len(y), bool))
