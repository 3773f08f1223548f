"""Weighted statistics that a few wild values cannot move."""

from __future__ import annotations

import numpy as np

from riata._kernels.types import Floats

MAD_TO_STD = 1.4826  # for Gaussian values
HUBER_WIDTH = 1.345  # robust standard deviations, for 95% efficiency on Gaussian noise
SLACK = 1e-10  # in a sum of weights, for rounding


def quantile(values: Floats, weights: Floats, share: float = 0.5) -> float:
    """Halfway between two values, if the weight divides exactly there."""
    order = np.argsort(values)
    total = np.cumsum(weights[order])
    ends = np.searchsorted(total, [(share - SLACK) * total[-1], (share + SLACK) * total[-1]])
    return float(values[order[ends]].mean())


def robust_std(distances: Floats, weights: Floats) -> float:
    """From the median of the distances from a centre."""
    return MAD_TO_STD * quantile(np.abs(distances), weights)
