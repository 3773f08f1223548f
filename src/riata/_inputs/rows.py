"""The data of a fit, y aside: X, and the options that have a value for each of its rows."""

from __future__ import annotations

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from riata._inputs.arrays import filled, flag, floats, label_array, vector
from riata._inputs.data import Data, Sample
from riata._inputs.frames import row_index
from riata._kernels.types import Floats, Integers
from riata._kernels.values import extremes


class Rows:
    """X with its row weights, which sum to 1, and its offset."""

    def __init__(
        self,
        data: Data,
        /,
        *,
        sample_weight: Any = None,
        frequency_weights: bool = False,
        offset: Any = None,
    ) -> None:
        self.data, self.index = data, data.index
        self.n_rows, self.n_features = data.design.n_rows, data.design.n_columns
        self.frequency_weights = flag(frequency_weights, "frequency_weights")
        self._set_weights(sample_weight)
        self.offset = None if offset is None else self.by_row(offset, "offset")

    def with_sample_weight(self, sample_weight: Any) -> Self:
        """As if this had been the option."""
        other = copy.copy(self)
        other._set_weights(sample_weight)
        return other

    def check_index(self, value: Any, name: str) -> None:
        """Rows are matched by position, so pandas indexes that disagree are a mistake."""
        index = row_index(value)
        if index is not None and self.index is not None and not index.equals(self.index):
            raise ValueError(
                f"{name} has a pandas index that differs from the other arguments': "
                "align them, or pass arrays to match rows by position"
            )

    def adopt_index(self, value: Any, name: str) -> None:
        """As `check_index`, and the first index that is seen is kept for the later checks."""
        self.check_index(value, name)
        if self.index is None:
            self.index = row_index(value)

    def by_row(self, value: Any, name: str) -> Floats:
        """An option with one value per row, or per row and target."""
        array = floats(value, name)
        if array.ndim != 2 or len(array) != self.n_rows or array.shape[1] == 1:
            array = vector(array, name, self.n_rows, "row of X")
        self.adopt_index(value, name)
        return array.copy()

    def labelled(self, labels: Any, name: str) -> tuple[NDArray[Any], Integers]:
        """The sorted distinct labels, and each row's place among them."""
        self.check_index(labels, name)
        array, n = label_array(labels, name), self.n_rows
        if array.shape not in ((n,), (n, 1)):
            raise ValueError(
                f"{name} needs one label per row of X ({n}), but has shape {array.shape}"
            )
        try:
            return np.unique(array.ravel(), return_inverse=True)
        except TypeError:
            raise ValueError(f"{name} has labels of mixed types, which cannot be sorted") from None

    def _set_weights(self, sample_weight: Any) -> None:
        self.weights, sample = self._weights(sample_weight)
        self.total_weight = sample.size
        self.sample = (self.data.sample or sample).counted(self.frequency_weights)

    def _weights(self, sample_weight: Any) -> tuple[Floats, Sample]:
        if sample_weight is None:
            n = self.n_rows
            return filled(n, 1 / n), Sample(n, n)
        weights = vector(sample_weight, "sample_weight", self.n_rows, "row of X")
        self.adopt_index(sample_weight, "sample_weight")
        least, largest = extremes(weights)
        if least < 0:
            raise ValueError("sample_weight must not be negative")
        if largest == 0:
            raise ValueError("sample_weight is zero for every row: some weight must be positive")
        rows = int(np.count_nonzero(weights))
        weights = weights / largest  # so that the sum cannot overflow
        total = float(np.add.reduce(weights))
        return weights / total, Sample(total * largest, rows, least < largest)
