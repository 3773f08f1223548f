"""The coordinates in which steps are taken, so that no column's units or mean can slow them."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._design.reader import RowReader
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers
from riata._solvers.stochastic.batches import BatchSums

SAMPLED_ROWS = 256  # rows from which the curvature is estimated


def are_common(frequencies: Floats, batch_size: float) -> Any:
    """Listing these features in every batch at most doubles its cost."""
    return frequencies * max(batch_size, 2) >= 1


class Geometry:
    """Common columns are standardised. A rare one is scaled as a batch that holds it sees it.

    `counts` has each column's non-zeros in `n_rows` rows. See `riata._solvers.stochastic.batches`.
    """

    def __init__(
        self,
        reader: RowReader,
        moments: tuple[Floats, Floats],
        counts: Floats,
        n_rows: int,
        batch_size: float,
        fit_intercept: bool,
    ) -> None:
        means, deviations = moments
        frequencies = np.maximum(counts, 1) / n_rows
        common = are_common(frequencies, batch_size)
        self.shares = shares = 1 / np.where(common, 1, chances(frequencies, n_rows, batch_size))
        self.shifts = means * (common & fit_intercept)
        lengths = np.hypot(deviations, means - self.shifts)
        self.scales = np.append(lengths * np.sqrt(shares), float(fit_intercept))
        self.sums = BatchSums(reader, self.shifts, self.scales, shares)

    def point(self, coef: Floats, intercept: float) -> Floats:
        return np.append(coef, intercept + self.shifts @ coef)

    def intercept(self, point: Floats) -> float:
        return float(point[-1] - self.shifts @ point[:-1])

    def curvature(
        self, order: Integers, n_batches: int, weights: Floats, rng: Any, runner: Runner
    ) -> float:
        """The squared loss's curvature on a typical batch of rows, leaning to the steepest."""
        size = len(order) // n_batches
        batches = order[: size * min(n_batches, -(-SAMPLED_ROWS // size))].reshape(-1, size)
        start = 1 + rng.standard_normal(batches.shape)
        found = self.sums.curvatures(batches, n_batches * weights[batches], start, runner)
        return max(float(found @ found / (found.sum() or 1)), 1.0)


def chances(frequencies: Floats, n_rows: int, batch_size: float) -> Floats:
    """The chance that a batch holds each feature. Exact if a batch or a feature has one row."""
    expected, draws = frequencies * batch_size, np.minimum(frequencies * n_rows, batch_size)
    return np.asarray(1 - (1 - np.minimum(expected / draws, 1)) ** draws)
