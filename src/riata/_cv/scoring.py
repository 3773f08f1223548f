"""The error of predictions on some rows."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from riata._arrays import choice, floats
from riata._options import Options
from riata._types import Floats, Integers

SCORINGS = ("deviance", "mae")


class Scorer:
    """Holds y, with the offset and weight of each row, and one way to measure error."""

    def __init__(self, scoring: Any, y: Any, options: Options, weighted: bool) -> None:
        if type(scoring).__name__.endswith("Scorer"):
            raise TypeError(
                "scoring must be a function error(y_true, y_predicted), such as "
                "sklearn.metrics.mean_absolute_error, not a scorer of estimators"
            )
        self.function = scoring if callable(scoring) else None
        if self.function is None:
            self.name = choice("deviance" if scoring is None else scoring, "scoring", SCORINGS)
        else:
            self.name = getattr(scoring, "__name__", type(scoring).__name__)
        self.is_deviance = self.function is None and self.name == "deviance"
        self.options, self.weighted = options, weighted
        self.y = floats(y, "y")

    def errors(self, eta: Floats, rows: Integers, weights: Floats) -> Floats:
        """One per alpha. `eta` is rows x alphas x outputs, lacks the offset, and is overwritten."""
        if self.options.offset is not None:
            eta += self.options.offset[rows].reshape(len(rows), 1, -1)
        if self.function is not None:
            return self._custom(eta, rows, weights)
        eta -= self.y[rows].reshape(len(rows), 1, -1)
        each = np.square(eta, out=eta) if self.is_deviance else np.abs(eta, out=eta)
        sums = (weights / weights.sum()) @ each.reshape(len(rows), -1)
        return np.asarray(sums.reshape(eta.shape[1:]).mean(axis=1))

    def _custom(self, eta: Floats, rows: Integers, weights: Floats) -> Floats:
        assert self.function is not None
        y, errors = self.y[rows], np.empty(eta.shape[1])
        extra = {"sample_weight": weights} if self.weighted else {}
        for i in range(len(errors)):
            error = self.function(y, eta[:, i].reshape(y.shape), **extra)
            if not isinstance(error, numbers.Real) or not float(error) > -np.inf:
                raise ValueError(f"scoring must return one number, not {error!r}")
            errors[i] = error
        return errors
