"""Finds alpha_max for a loss with a kink, where the scores of the null model only bound it.

Rows that tie on the kink may share their dual values in many ways, and the best way can hold all
features out far below the bound. That is a linear programme itself, so fits search for its answer.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from riata._engine.tasks import Outcome

NEAR = 0.9  # of the result, at which a feature has entered
LOWEST = 1e-3  # of the bound, under which features are taken never to enter
ROUNDING = 1e-12  # of the objective


def first_entry(bound: float, solve: Callable[[float], Outcome]) -> float:
    """An alpha at which no feature has entered, just above one at which some has, if any does."""
    at_rest = _norm(solve(bound), ROUNDING)  # which bounds on the coefficients may keep above 0

    def has_entered(alpha: float) -> bool:
        return _norm(solve(alpha), -ROUNDING) > at_rest

    high, low = bound, NEAR * bound
    while not has_entered(low):
        if low < LOWEST * bound:
            return bound
        high, low = low, low / 2
    while low < NEAR * high:
        middle = (low * high) ** 0.5
        high, low = (high, middle) if has_entered(middle) else (middle, low)
    return high


def _norm(outcome: Outcome, margin: float) -> float:
    """The penalty over alpha, with a `margin` for the rounding of the objective."""
    fits = outcome.solutions
    penalty = sum((1 + margin) * each.summary("objective") - each.summary("loss") for each in fits)
    return float(np.sum(penalty) / outcome.alphas[0])
