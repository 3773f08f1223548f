"""The error of predictions on some rows.

Here `eta` is a linear predictor without its offset, as rows x alphas x outputs. It is overwritten.
"""

from __future__ import annotations

import copy
import numbers
from typing import Any

import numpy as np

from riata._families import FAMILIES, LOSSES, losses_where
from riata._inputs.arrays import choice, dense_array, floats
from riata._inputs.data import read_data
from riata._inputs.options import Options
from riata._inputs.response import Response, read_targets
from riata._inputs.survival import survival_columns
from riata._kernels.types import Floats, Integers
from riata._results.prediction import Model

SCORINGS = {  # and the losses that each suits
    "deviance": LOSSES,
    "mae": tuple(
        name
        for name, family in FAMILIES.items()
        if (family.is_likelihood or not family.is_classifier) and not family.compares_rows
    ),
    "misclassification": losses_where("is_classifier"),
    "brier": tuple(name for name in losses_where("is_classifier") if FAMILIES[name].is_likelihood),
    "auc": losses_where("is_classifier"),
    "concordance": losses_where("compares_rows"),
}


class Scorer:
    """Holds y and the offset, and one way to measure error."""

    def __init__(
        self, scoring: Any, y: Any, response: Response, options: Options, weighted: bool
    ) -> None:
        self.parts, self.classes, self.family = response.parts, response.classes, options.family
        self.function, self.weighted = scoring if callable(scoring) else None, weighted
        self.name = _read_name(scoring, options.loss)
        self.kind = self.name if self.function is None else "function"
        self.y = floats(y, "y") if self.classes is None else dense_array(y)
        self.n_targets = self.y.size // len(self.y)
        self.offset = None if options.offset is None else options.offset.reshape(len(self.y), 1, -1)
        coded = [self.y.T] if self.classes is None else [part.target for part in self.parts]
        self.target = np.vstack(coded).T[:, None]  # classes are 0 or 1

    def of_target(self, k: int) -> Scorer:
        """The scorer of column k of y, which is an independent target."""
        other = copy.copy(self)
        other.parts, other.n_targets = self.parts[k : k + 1], 1
        other.y, other.target = self.y[:, k], self.target[..., k : k + 1]
        if self.offset is not None and self.offset.shape[2] > 1:
            other.offset = self.offset[..., k : k + 1]
        return other

    def errors(
        self, eta: Floats, rows: Integers, weights: Floats, unseen: Floats | None = None
    ) -> Floats:
        """The mean error at each alpha. `unseen` comes from `classes.unseen_odds`."""
        if self.offset is not None:
            eta += self.offset[rows]
        if unseen is not None:
            seen = np.logaddexp.reduce(eta[..., unseen == 0], axis=-1, keepdims=True)
            eta[..., unseen > 0] = seen + np.log(unseen[unseen > 0])
        if self.kind == "function":
            return self._custom(eta, rows, weights)
        if self.kind == "auc":
            return 1 - self._auc(eta, rows, weights)
        # Unlike BLAS, einsum sums each alpha in one order, so that equal errors tie.
        return np.asarray(np.einsum("i,ia->a", weights / weights.sum(), self._by_row(eta, rows)))

    def singly(self, eta: Floats, rows: Integers, weights: Floats) -> Floats:
        """rows x alphas, with each row as a fold of its own."""
        if self.kind == "function":
            ones = map(slice, range(len(rows)), range(1, len(rows) + 1))
            return np.array([self.errors(eta[i], rows[i], weights[i]) for i in ones])
        return self._by_row(eta if self.offset is None else eta + self.offset[rows], rows)

    def _by_row(self, eta: Floats, rows: Integers) -> Floats:
        """rows x alphas, averaged over the targets."""
        target, each = self.target[rows], eta
        if self.kind == "misclassification":
            each = self._predict(eta) != self.y[rows].reshape(len(rows), 1, -1)
        elif self.kind == "brier":
            chances = self.family.probabilities(eta)
            if self.family.is_multiclass:
                each = np.square(chances - target).sum(axis=-1)
            else:
                each = np.square(chances[..., 1] - target)
        elif self.kind == "mae" and self.classes is not None:
            chances = self.family.probabilities(eta)
            if not self.family.is_multiclass:
                target = np.stack([1 - target, target], axis=-1)
            each = (chances * (1 - target)).sum(axis=-1)  # that the wrong classes are given
        elif self.kind == "mae":
            each = self._predict(eta)
            np.abs(np.subtract(each, target, out=each), out=each)
        elif self.family.is_quadratic:
            np.square(np.subtract(eta, target, out=eta), out=eta)
        else:
            return 2 * self._losses(eta, target) / self.n_targets
        each = each.reshape(*eta.shape[:2], -1)
        return np.asarray(each[..., 0] if self.n_targets == 1 else each.mean(axis=-1), float)

    def _losses(self, eta: Floats, target: Floats) -> Floats:
        """rows x alphas, summed over the targets."""
        total, width = np.zeros(eta.shape[:2]), eta.shape[2] // len(self.parts)
        target = np.broadcast_to(target, eta.shape)
        for k, part in enumerate(self.parts):
            own = slice(k * width, (k + 1) * width)
            pair = (array[..., own].reshape(-1, width).T for array in (target, eta))
            total += part.family.by_row(*pair).reshape(total.shape)
        return total

    def _predict(self, eta: Floats) -> Any:
        """rows x alphas x targets."""
        with np.errstate(over="ignore"):  # a Poisson mean may be infinite, and so is its error
            return self.family.predict(eta, self.classes).reshape(*eta.shape[:2], -1)

    def _auc(self, eta: Floats, rows: Integers, weights: Floats) -> Floats:
        """The mean over the targets, or over the classes that these rows have, against the rest."""
        if self.family.is_multiclass:
            eta -= np.logaddexp.reduce(eta, axis=-1, keepdims=True)
        areas = [
            [_area(scores, positive, weights) for scores in eta[..., k].T]
            for k, positive in enumerate(self.target[rows, 0].T > 0)
            if positive.any()
        ]
        return np.asarray(np.mean(areas, axis=0))

    def _custom(self, eta: Floats, rows: Integers, weights: Floats) -> Floats:
        assert self.function is not None
        y, predictions, errors = self.y[rows], self._predict(eta), np.empty(eta.shape[1])
        shape = y.shape[:1] if self.family.compares_rows else y.shape
        extra = {"sample_weight": weights} if self.weighted else {}
        for i in range(len(errors)):
            error = self.function(y.copy(), predictions[:, i].reshape(shape), **extra)
            if not isinstance(error, numbers.Real) or not float(error) > -np.inf:
                raise ValueError(f"scoring must return one number, not {error!r}")
            errors[i] = error
        return errors


class SurvivalScorer(Scorer):
    """It compares the given rows with each other, and with no others."""

    def __init__(
        self, scoring: Any, y: Any, response: Response, options: Options, weighted: bool
    ) -> None:
        super().__init__(scoring, survival_columns(y), response, options, weighted)
        self.n_targets = 1
        if getattr(getattr(y, "dtype", None), "names", None):
            self.y = y  # as scikit-survival's own scores expect it

    def errors(
        self, eta: Floats, rows: Integers, weights: Floats, unseen: Floats | None = None
    ) -> Floats:
        if self.kind == "function":
            return super().errors(eta, rows, weights)
        etas = (eta if self.offset is None else eta + self.offset[rows])[..., 0].T
        family, weights = self.parts[0].family, weights / weights.sum()
        if self.kind == "concordance":
            return 1 - family.concordances_among(rows, weights, etas)
        return 2 * family.losses_among(rows, weights, etas)


def scorer_for(
    scoring: Any, y: Any, response: Response, options: Options, weighted: bool
) -> Scorer:
    kind = SurvivalScorer if options.family.compares_rows else Scorer
    return kind(scoring, y, response, options, weighted)


def error_of(
    eta: Floats, model: Model, y: Any, scoring: Any, rows: dict[str, Any], index: Any = None
) -> float:
    """Of one fit's whole linear predictor. `rows` are options, and `index` is that of X."""
    n, rows = len(eta), rows | {"loss": model.loss, "multi_task": model.multi_task}
    eta = np.array(eta, float).reshape(n, 1, -1)
    options = Options(read_data(np.empty((n, 1)))._replace(index=index), **rows)
    targets = read_targets(y, options, fit=model)
    if len(targets.values) != eta.shape[2]:
        raise ValueError(f"y gives {len(targets.values)} outputs, but the fit has {eta.shape[2]}")
    weighted, present = rows.get("sample_weight") is not None, np.flatnonzero(options.weights)
    scorer = scorer_for(scoring, y, targets.split(options, model.parameters), options, weighted)
    if scorer.kind == "auc" and not np.ptp(targets.values[:, present], axis=1).any():
        raise ValueError("scoring='auc' needs two classes, but y has only one")
    return float(scorer.errors(eta[present], present, options.weights[present])[0])


def _read_name(scoring: Any, loss: str) -> str:
    if type(scoring).__name__ in ("_Scorer", "_PassthroughScorer"):
        raise TypeError(
            "scoring must be a function error(y_true, y_predicted), such as "
            "sklearn.metrics.mean_absolute_error, not a scorer of estimators"
        )
    if callable(scoring):
        return str(getattr(scoring, "__name__", "error"))
    name = choice("deviance" if scoring is None else scoring, "scoring", tuple(SCORINGS))
    if loss not in SCORINGS[name]:
        raise ValueError(f"scoring={name!r} is for the losses {SCORINGS[name]}, not {loss!r}")
    return name


def _area(scores: Floats, positive: Any, weights: Floats) -> float:
    """The chance that a positive row outscores a negative one. A tie counts a half."""
    order = np.argsort(scores)
    firsts = np.flatnonzero(np.diff(scores[order], prepend=-np.inf))
    above, below = (
        np.add.reduceat((weights * side)[order], firsts) for side in (positive, ~positive)
    )
    return float((above / above.sum()) @ (np.cumsum(below) - below / 2) / below.sum())
