"""Penalties as functions of a coefficient's size t >= 0, with `level` = alpha * penalty_factor.

Each gives its value, and the weight of the lasso or ridge term whose slope equals its own at t.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from riata._kernels.types import Floats
from riata._penalties.concave import concave_slope, concave_value


@dataclass(frozen=True)
class Tapered:
    """MCP, whose knee is 0, or SCAD, whose knee is 1. See `_penalties.concave`."""

    gamma: float
    knee: float
    l1_ratio: ClassVar[float] = 1.0

    def value(self, t: Floats, level: Floats) -> Any:
        return concave_value(t, level, self.gamma, self.knee)

    def weight(self, t: Floats, level: Floats) -> Any:
        return concave_slope(t, level, self.gamma, self.knee)


@dataclass(frozen=True)
class Bridge:
    """level * t^q, where 0^0 is 0. Past q = 1 it is smooth, and so matched by ridge terms."""

    q: float

    @property
    def l1_ratio(self) -> float:
        return float(self.q <= 1)

    def value(self, t: Floats, level: Floats) -> Any:
        return level * np.where(t > 0, t**self.q, 0)

    def weight(self, t: Floats, level: Floats) -> Any:
        if self.q > 1:
            return level * self.q * t ** (self.q - 2)
        slopes = level * self.q * np.where(t > 0, t, 1) ** (self.q - 1)
        return np.where((t > 0) | (level == 0), slopes, np.inf)

    def jump(self, level: Floats, curvature: Floats) -> tuple[Floats, Floats]:
        """For q < 1: the least non-zero minimiser of curvature * t^2 / 2 - score * t + penalty,
        and the score at which it ties with 0.
        """
        q, curvature = self.q, np.where(curvature > 0, curvature, 1)
        least = (2 * level * (1 - q) / curvature) ** (1 / (2 - q))
        return least, curvature * least * (2 - q) / (2 - 2 * q)


Penalty = Tapered | Bridge
