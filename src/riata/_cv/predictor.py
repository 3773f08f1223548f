"""Linear predictors on chosen rows of X, from sparse solutions, in pieces of bounded size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from riata._engine.tasks import Solutions
from riata._inputs.data import Data
from riata._kernels.types import Floats, Integers

LEAST_BLOCK, BLOCKS_PER_X = 2**18, 32  # a block of numbers is this small share of X, or 2 MiB
LARGEST_BLOCK = 2**22  # however large X is, since it may be a file


class Predictor:
    """Knows which features any of `solutions` uses, and reads no other column of X."""

    def __init__(self, data: Data, solutions: Sequence[Solutions]) -> None:
        self.data = data
        self.outputs = len(solutions[0].intercepts) // len(solutions[0].summaries)
        is_used = np.zeros((data.design.n_columns, self.outputs), bool)
        for each in solutions:
            is_used.ravel()[each.indices] = True
        self.used = np.flatnonzero(is_used.any(axis=1))
        self.places = np.empty(data.design.n_columns, np.intp)
        self.places[self.used] = np.arange(len(self.used))
        self.block = min(max(LEAST_BLOCK, int(data.design.entries) // BLOCKS_PER_X), LARGEST_BLOCK)

    @cached_property
    def columns(self) -> Any:
        """The used columns of X, from which all folds pick their rows."""
        return self.data.design.submatrix(self.used)

    def linear(self, targets: Sequence[Solutions], rows: Integers) -> Iterator[Floats]:
        """`X[rows] @ w + b`, as rows x alphas x outputs, for one run of alphas after another."""
        n_alphas, width = len(targets[0].summaries), len(targets) * self.outputs
        step = max(1, self.block // (width * max(len(rows), len(self.used))))
        picked = self.columns[rows]
        for first in range(0, n_alphas, step):
            coefs, intercepts = self.coefficients(targets, first, min(first + step, n_alphas))
            flat = coefs.reshape(len(coefs), intercepts.size)
            eta = (picked @ flat).reshape(len(rows), *intercepts.shape)
            eta += intercepts
            yield eta

    def coefficients(
        self, targets: Sequence[Solutions], first: int, last: int
    ) -> tuple[Floats, Floats]:
        """Used features x alphas x outputs, and the intercepts, for alphas `first` up to `last`."""
        q = self.outputs
        coefs = np.zeros((len(self.used), last - first, len(targets) * q))
        for k, each in enumerate(targets):
            start = each.start[first : last + 1]
            entries = slice(start[0], start[-1])
            indices = each.indices[entries]
            feature, output = np.divmod(indices, q) if q > 1 else (indices, 0)
            alpha = np.repeat(np.arange(last - first), start[1:] - start[:-1])
            flat = (self.places[feature] * (last - first) + alpha) * coefs.shape[2] + k * q + output
            coefs.ravel()[flat] = each.values[entries]
        intercepts = [each.intercepts.reshape(-1, q)[first:last] for each in targets]
        return coefs, np.concatenate(intercepts, axis=1)
