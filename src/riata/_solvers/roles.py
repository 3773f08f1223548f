"""The part that each feature can play in a selection."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riata._inputs.objective import Groups, Objective
from riata._kernels.types import Floats


class Roles(NamedTuple):
    """Arrays with an entry for each feature. An excluded one is neither free nor a candidate."""

    units: NDArray[np.int32]  # its group, or without groups its own number
    factor: Floats
    is_free: NDArray[np.bool_]  # unpenalised, so that it is in every model
    is_candidate: NDArray[np.bool_]

    @classmethod
    def of(cls, options: Objective, can_enter: NDArray[np.bool_] | bool = True) -> Roles:
        p = options.n_features
        factor = np.ones(p) if options.factor is None else options.factor
        units = (options.groups or Groups.singletons(p)).of_feature
        is_allowed = ~options.is_excluded & can_enter
        return cls(units, factor, is_allowed & (factor == 0), is_allowed & (factor > 0))

    @property
    def n_candidates(self) -> int:
        """The number of units to choose from."""
        return int(np.count_nonzero(np.bincount(self.units[self.is_candidate])))
