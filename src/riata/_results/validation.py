"""What cross-validation returns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from riata._kernels.types import Floats
from riata._results.display import table
from riata._results.fits import Fit, Path
from riata._results.saving import Saveable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Saveable):
    """The held-out error along a path, and the fits that it favours. Lower errors are better.

    Attributes:
        path: The fits on all rows.
        fold_errors: alphas x folds. With a 2-D y, each is the mean over the targets.
        fold_weights: Each fold's share of the held-out weight.
        train_error: The error of the folds' fits on their own training rows, averaged alike.
        scoring: The name of the error.
    """

    path: Path
    fold_errors: Floats
    fold_weights: Floats
    train_error: Floats
    scoring: str
    _candidates: tuple[CrossValidation, ...] = ()
    _outlier_errors: Floats | float = 0.0  # in each fold's error at every alpha

    @property
    def alphas(self) -> Floats:
        return self.path.alphas

    @property
    def l1_ratio(self) -> float:
        return self.path.model.l1_ratio

    @property
    def feature_names(self) -> list[object] | None:
        return self.path.feature_names

    @property
    def by_l1_ratio(self) -> dict[float, CrossValidation]:
        """The result for each `l1_ratio` that was tried, in the order given."""
        return self._best_by("l1_ratio")

    @property
    def relax(self) -> float | None:
        """The gamma of the relaxed fits, if they are relaxed."""
        return self.path.model.relax

    @property
    def by_relax(self) -> dict[float, CrossValidation]:
        """The result for each gamma in `relax` that was tried, in the order given."""
        return self._best_by("relax")

    def _best_by(self, name: str) -> dict[float, CrossValidation]:
        groups: dict[float, list[CrossValidation]] = {}
        for each in self._candidates or (self,):
            groups.setdefault(getattr(each, name), []).append(each)
        return {value: winner(group) for value, group in groups.items()}

    @property
    def mean_error(self) -> Floats:
        """The weighted mean of `fold_errors`, at each alpha."""
        return weighted_mean(self.fold_errors, self.fold_weights)

    @property
    def std_error(self) -> Floats:
        """The standard error of `mean_error`. One fold gives no spread, and so NaN.

        Under the Huber loss, it leaves out what far outliers add to the error at every alpha.
        """
        with np.errstate(invalid="ignore"):  # an infinite error has no spread either
            return standard_error(self.fold_errors - self._outlier_errors, self.fold_weights)

    @property
    def index_min(self) -> int:
        return int(self.mean_error.argmin())

    @property
    def index_1se(self) -> int:
        errors, least = self.mean_error, self.index_min
        return int((errors <= errors[least] + np.nan_to_num(self.std_error[least])).argmax())

    @property
    def alpha_min(self) -> float:
        """The alpha with the least mean error; the largest, if there is a tie."""
        return float(self.alphas[self.index_min])

    @property
    def alpha_1se(self) -> float:
        """The largest alpha whose mean error is within one standard error of the least."""
        return float(self.alphas[self.index_1se])

    @property
    def best(self) -> Fit:
        """The fit on all rows at `alpha_min`."""
        return self.path[self.index_min]

    @property
    def best_1se(self) -> Fit:
        """The fit on all rows at `alpha_1se`."""
        return self.path[self.index_1se]

    @property
    def _error_name(self) -> str:
        return {"auc": "1 - AUC", "concordance": "1 - C"}.get(self.scoring, self.scoring)

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the held-out and training errors and both choices, on `ax` or in a new figure."""
        from riata._results.plots import plot_validation

        title = f"{self.path.model}, {len(self.fold_weights):,} folds"
        errors = self.mean_error, self.std_error, self.train_error
        choices = [
            (self.alphas[i], len(self.path[i].support)) for i in (self.index_min, self.index_1se)
        ]
        return plot_validation(self.alphas, errors, choices, title, self._error_name, ax)

    def _repr_html_(self) -> str:
        columns = self.mean_error, self.std_error, self.train_error
        rows = [
            [name, self.alphas[i], len(self.path[i].support), *(column[i] for column in columns)]
            for name, i in (("best", self.index_min), ("best_1se", self.index_1se))
        ]
        header = "fit", "alpha", "features", "mean_error", "std_error", "train_error"
        return table(self, header, rows)

    def __repr__(self) -> str:
        errors, spreads = self.mean_error, self.std_error
        choices = [
            f"{name}={self.alphas[i]:.4g} ({len(self.path[i].support):,} features, "
            f"{self._error_name} {errors[i]:.4g} +/- {spreads[i]:.2g})"
            for name, i in (("alpha_min", self.index_min), ("alpha_1se", self.index_1se))
        ]
        return (
            f"CrossValidation({self.path.model}, {len(self.fold_weights):,} folds, "
            f"{len(self.alphas)} alphas, {', '.join(choices)})"
        )


def weighted_mean(fold_errors: Floats, weights: Floats) -> Floats:
    """The mean over folds. Unlike BLAS it sums each alpha in one order, so ties stay ties."""
    return np.asarray((fold_errors * weights).sum(axis=1))


def standard_error(fold_errors: Floats, weights: Floats) -> Floats:
    """Of `weighted_mean`, or NaN for one fold."""
    if len(weights) == 1:
        return np.full(len(fold_errors), np.nan)
    spread = (fold_errors - weighted_mean(fold_errors, weights)[:, None]) * np.sqrt(weights)
    # hypot adds squares that float64 could not hold.
    return np.asarray(np.hypot.reduce(spread, axis=1) / np.sqrt(len(weights) - 1))


def winner(results: list[CrossValidation]) -> CrossValidation:
    """The result with the least error, through which the others can be reached."""
    if len(results) == 1:
        return results[0]
    best = min(results, key=lambda each: each.mean_error.min())
    return replace(best, _candidates=tuple(results))
