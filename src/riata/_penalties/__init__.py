"""The penalties: one file for each, behind `Penalty`."""

from __future__ import annotations

from typing import Any, NamedTuple

from riata._kernels.types import Floats
from riata._penalties.bridge import ConvexBridge
from riata._penalties.concave import Concave
from riata._penalties.elastic_net import ElasticNet
from riata._penalties.group_lasso import GroupLasso
from riata._penalties.penalty import Penalty as Penalty
from riata._penalties.ridge import SquaredNorm
from riata._penalties.sparse_group import SparseGroup


class PenaltySpec(NamedTuple):
    """What the problems of one call share. Arrays are by feature, and None stands for defaults."""

    n_features: int
    factor: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    standardize: bool = False
    groups: Any = None  # see `GroupLasso`
    concave: Any = None  # see `Concave`
    within_groups: float = 0.0  # see `SparseGroup`
    power: float | None = None  # see `ConvexBridge`

    def make(self, l1_ratio: float, outputs: int = 1, scale: Floats | None = None) -> Penalty:
        """The penalty of one problem."""
        kind: type[Penalty] = ElasticNet
        if self.concave is not None:
            kind = Concave
        elif self.power is not None:
            kind = ConvexBridge
        elif self.groups is not None and l1_ratio > 0 and self.within_groups < 1:
            kind = SparseGroup if self.within_groups else GroupLasso
        elif l1_ratio == 0 and self.lower is None:
            kind = SquaredNorm
        return kind(self, l1_ratio, outputs, scale)
