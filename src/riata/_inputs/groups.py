"""Reads `feature_groups`."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riata._inputs.arrays import label_array


class Groups(NamedTuple):
    """Groups are numbered in the sorted order of their labels."""

    of_feature: NDArray[np.int32]
    features: NDArray[np.int32]  # in order of group
    start: NDArray[np.int32]  # of each group in `features`, and then the end

    @classmethod
    def read(cls, labels: Any, n_features: int) -> Groups:
        if isinstance(labels, list) and labels and isinstance(labels[0], list | np.ndarray):
            raise ValueError(
                "feature_groups takes a label per feature, not a list of features per group"
            )
        array = label_array(labels, "feature_groups")
        if array.shape != (n_features,):
            raise ValueError(
                f"feature_groups needs one label per feature ({n_features}), "
                f"but has shape {array.shape}"
            )
        try:
            _, numbers, sizes = np.unique(array, return_inverse=True, return_counts=True)
        except TypeError:
            raise TypeError("feature_groups needs labels that can be sorted") from None
        arrays = numbers, np.argsort(numbers, kind="stable"), np.cumsum(np.append(0, sizes))
        return cls(*(array.astype(np.int32) for array in arrays))

    @classmethod
    def singletons(cls, n_features: int) -> Groups:
        start = np.arange(n_features + 1, dtype=np.int32)
        return cls(start[:-1], start[:-1], start)

    @property
    def n_groups(self) -> int:
        return len(self.start) - 1
