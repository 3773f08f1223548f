"""The held-out rows that stop a stochastic fit early."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._families import Family
from riata._inputs.arrays import floats, vector
from riata._inputs.frames import row_index
from riata._kernels.types import Floats
from riata._results.prediction import Model
from riata._solvers.stochastic.descent import Iterate
from riata._solvers.stochastic.epochs import RowLoss

PATIENCE = 10  # epochs without a new least loss


class Validation:
    """`best` is the iterate of least held-out loss so far."""

    best: Iterate | None = None

    def __init__(self, given: Any, model: Model, family: Family) -> None:
        if not isinstance(given, tuple | list) or len(given) not in (2, 3):
            raise TypeError("validation must be (X, y), or (X, y, offset)")
        X, y, offset = (*given, None)[:3]
        if model.needs_offset and offset is None:
            raise ValueError("a fit with an offset or exposure needs validation=(X, y, offset)")
        try:  # predicting from no features checks X, and leaves the offset
            shift = model.linear(X, np.zeros((1, model.n_features)), 0.0, offset, None).ravel()
            data, n = model.read(X), len(shift)
            target = vector(_target(y, model, family), "y", n, "row of X")
            index = row_index(y)
            if not (data.index is None or index is None or data.index.equals(index)):
                raise ValueError("y has a pandas index that differs from X's")
        except ValueError as error:
            raise ValueError(f"in validation, {error}") from None
        self.design, self.row_loss = data.design, RowLoss(family, target, np.full(n, 1 / n), shift)
        self.loss = self.least = np.inf
        self.n_worse = 0

    def should_stop(self, iterate: Iterate) -> bool:
        """Measure `loss` at a new iterate, and say whether to stop."""
        eta = self.design.multiply(iterate.coef[None])[0] + iterate.intercept
        self.loss = self.row_loss.mean_loss(eta)
        self.n_worse += 1
        if self.loss < self.least:
            self.best, self.least, self.n_worse = iterate, self.loss, 0
        return self.n_worse >= PATIENCE


def _target(y: Any, model: Model, family: Family) -> Floats:
    if model.classes is not None:
        later, earlier = (np.asarray(y) == label for label in model.classes[::-1])
        if not (later | earlier).all():
            raise ValueError("y has a label that the training rows lack")
        return floats(later, "y")
    target = floats(y, "y")
    family.check(target)
    return target
