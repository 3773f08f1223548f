"""Which rows are independent of which, and what follows for the noise in a score."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from riata._design.design import Design
from riata._inputs.rows import Rows
from riata._kernels.types import Floats, Integers

BLOCK = 2**23  # entries of X that are copied at once


class Clusters:
    """Sets of rows whose noise is independent. Without `labels`, each row is one.

    Attributes:
        rows: Those of positive weight.
        of_row: The cluster of each of `rows`.
        repeats: How many rows each of `rows` stands for: 1, or its frequency weight.
        copies: How many independent clusters each cluster stands for. A row's repeats are
            independent, unless `labels` put them in one cluster.
        count: The number of independent clusters, with their copies.
    """

    def __init__(self, options: Rows, labels: Integers | None, counts_rows: bool) -> None:
        self.rows = np.flatnonzero(options.weights)
        own = self.rows if labels is None else labels[self.rows]
        self.of_row = np.unique(own, return_inverse=True)[1]
        self.repeats = np.ones(len(self.rows))
        if counts_rows:
            self.repeats = options.weights[self.rows] * options.sample.size
        self.copies = self.repeats if labels is None else np.ones(self.of_row.max() + 1)
        self.count = float(self.copies.sum())

    def by_size(self) -> Iterator[tuple[Integers, Integers]]:
        """For each size, its clusters, and their places in `rows` as clusters x size."""
        order, sizes = np.argsort(self.of_row, kind="stable"), np.bincount(self.of_row)
        firsts = sizes.cumsum() - sizes
        for size in np.unique(sizes):
            alike = np.flatnonzero(sizes == size)
            yield alike, order[firsts[alike, None] + np.arange(size)]

    def score_variances(
        self, design: Design, means: Floats, shifts: Floats, residuals: Floats, weights: Floats
    ) -> Floats:
        """The variance of `(X - means).T @ residuals`, from its spread over the clusters.

        The residuals include the row weights. `shifts` are taken off the columns as they are
        copied, so that large means cost no digits and sparse columns stay sparse.
        """
        roots, shape = np.sqrt(self.copies), (len(self.copies), design.n_rows)
        entries = residuals[self.rows] / roots[self.of_row]
        summing = sparse.csr_array((entries, (self.of_row, self.rows)), shape)
        shares = np.bincount(self.of_row, weights[self.rows]) / roots
        ones = np.bincount(self.of_row, entries)  # the sums for a constant column
        variances = []
        for features in _blocks(design):
            sums = summing @ design.take(features, shifts[features])
            centres = (means - shifts)[features]
            # Each cluster's sum is compared with its share of the total, which is not noise. The
            # squares of `sums - basis.T @ parts` are expanded, since that matrix would be dense.
            totals = roots @ sums - centres * (roots @ ones)
            basis, parts = np.array([ones, shares]), np.array([centres, totals])
            cross = parts * (basis @ basis.T @ parts - 2 * (basis @ sums))
            variances.append((sums * sums).sum(axis=0) + cross.sum(axis=0))
        return np.asarray(np.concatenate(variances).clip(0) * self.count / (self.count - 1))


def _blocks(design: Design) -> list[Integers]:
    numbers = design.column_sizes().cumsum() // BLOCK
    return np.split(np.arange(design.n_columns), np.flatnonzero(np.diff(numbers)) + 1)
