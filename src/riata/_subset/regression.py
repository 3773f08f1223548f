"""A least-squares problem, seen with y and every column centred, weighted and of unit length."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import linalg

from riata._arrays import is_sparse
from riata._core.dense import DenseDesign
from riata._core.moments import Moments
from riata._core.runner import Runner
from riata._core.squared import centred_targets
from riata._data import Data
from riata._prediction import VECTORS_PER_PASS
from riata._types import Floats, Integers

BLOCK_ENTRIES = 2**18
LARGE_MEAN = 4  # standard deviations, past which a sparse column is nearly full anyway


class Regression:
    """`work` counts the multiply-adds that its products have cost."""

    def __init__(
        self, data: Data, y: Floats, weights: Floats, centred: bool, runner: Runner
    ) -> None:
        self.data, self.weights, self.runner, self.work = data, weights, runner, 0.0
        means, deviations = Moments(data.design, weights, centred).arrays(runner)
        lengths = deviations if centred else np.hypot(means, deviations)
        self.means, self.centred = means * centred, centred
        self.inverse_lengths = 1 / np.where(lengths > 0, lengths, np.inf)
        self.n_features, self.usable = len(means), np.flatnonzero(lengths)
        y = centred_targets(y[None], weights, centred)[0][0]
        self.square = float(weights @ y**2)
        self.y = y / np.sqrt(self.square or 1)

    @classmethod
    def from_factor(cls, factor: Floats, runner: Runner) -> Regression:
        """The same problem on few rows, from the result of `factor`."""
        X, n = factor[:, :-1], len(factor)
        return cls(Data(DenseDesign(X), array=X), factor[:, -1], np.full(n, 1 / n), False, runner)

    def scores(self, vectors: Floats) -> Floats:
        """The products of each row of `vectors`, which are centred, with every column."""
        self.work += self.data.design.entries * len(vectors)
        weighted = vectors * self.weights
        raw = self.data.design.scan(weighted, self.runner)
        return np.asarray((raw - np.outer(weighted.sum(axis=1), self.means)) * self.inverse_lengths)

    def cross(self, features: Integers, others: Integers) -> Floats:
        """The products of the columns `features` with the columns `others`."""
        starts = range(0, len(features), VECTORS_PER_PASS)
        parts = (Selection(self, features[i : i + VECTORS_PER_PASS]).full() for i in starts)
        return np.vstack([self.scores(part.T)[:, others] for part in parts])

    def factor(self) -> Floats:
        """The R of a QR decomposition of the usable columns and y, a block of rows at a time."""
        features, width = self.usable, len(self.usable) + 1 + self.centred
        factor: Any = np.empty((0, width))
        roots = np.sqrt(self.weights)
        for rows, block in self._blocks(max(2 * width, BLOCK_ENTRIES // width)):
            columns = (block - self.means[features]) * self.inverse_lengths[features]
            block = np.column_stack([columns, self.y[rows]])
            # A column of ones in front takes up the rounding errors of large means.
            block = np.column_stack([np.ones(len(block)), block]) if self.centred else block
            factor = np.vstack([factor, block * roots[rows, None]])
            factor = linalg.qr(factor, mode="raw", overwrite_a=True, check_finite=False)[1]
        return np.asarray(factor[1:, 1:] if self.centred else factor)

    def _blocks(self, height: int) -> Iterator[tuple[slice, Any]]:
        matrix, features = self.data.array, self.usable
        if matrix is None:
            matrix, features = self.data.design.take(features), np.arange(len(features))
        stored: Any = matrix.tocsr() if is_sparse(matrix) else matrix  # type: ignore[union-attr]
        for first in range(0, len(self.y), height):
            rows = slice(first, first + height)
            yield rows, _full(stored[rows])[:, features]


class Selection:
    """A copy of a few of a `Regression`'s columns, which stays sparse if X is."""

    def __init__(self, problem: Regression, features: Integers) -> None:
        means, self.inverse_lengths = problem.means[features], problem.inverse_lengths[features]
        shifts = means * (np.abs(means) * self.inverse_lengths > LARGE_MEAN)
        self.problem, self.columns = problem, problem.data.design.take(features, shifts)
        self.means = problem.weights @ self.columns * problem.centred

    def full(self) -> Floats:
        return np.asarray((_full(self.columns) - self.means) * self.inverse_lengths)

    def gram(self) -> Floats:
        columns, k = self.columns, len(self.means)
        self.problem.work += columns.size * k + k**3 / 3
        raw = _full((columns.T * self.problem.weights) @ columns)
        centred = raw - np.outer(self.means, self.means)
        return np.asarray(centred * self.inverse_lengths * self.inverse_lengths[:, None])

    def scores(self, vector: Floats) -> Floats:
        """The product of each column with a centred vector."""
        return np.asarray((vector * self.problem.weights) @ self.columns * self.inverse_lengths)

    def times(self, coef: Floats) -> Floats:
        raw = coef * self.inverse_lengths
        return np.asarray(self.columns @ raw - self.means @ raw)


def _full(matrix: Any) -> Any:
    return matrix.toarray() if is_sparse(matrix) else matrix
