"""What cross-validation returns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from riata._inputs.arrays import count
from riata._kernels.types import Floats, Matrix
from riata._results.calibration import calibration
from riata._results.display import MOST_ROWS, span, table
from riata._results.fits import Fit, Path
from riata._results.saving import Saveable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ERRORS = ("mean_error", "std_error", "train_error")


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Saveable):
    """The held-out error along a path, and the fits that it favours. Lower errors are better.

    Attributes:
        path: The fits on all rows.
        fold_errors: alphas x folds. With a 2-D y, each is the mean over the targets.
        fold_weights: Each fold's share of the held-out weight.
        train_error: The error of the folds' fits on their own training rows, averaged alike.
        scoring: The name of the error.
        held_out: After `keep=True`, each row's linear predictor from the fold that held it out, as
            rows x alphas, or rows x alphas x outputs. It is NaN if no fold did.
        folds: After `keep=True`, each row's fold, or -1.
        by_target: After `per_target=True`, the result for each column of y. The chosen alphas and
            their indices are then arrays.
    """

    path: Path
    fold_errors: Floats
    fold_weights: Floats
    train_error: Floats
    scoring: str
    _candidates: tuple[CrossValidation, ...] = ()
    _outlier_errors: Floats | float = 0.0  # in each fold's error at every alpha
    held_out: Any = None
    folds: Any = None
    by_target: tuple[CrossValidation, ...] = ()
    _observed: tuple[Any, ...] = ()  # beside `held_out`: y as numbers, the weights and the offset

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
    def index_min(self) -> Any:
        if self.by_target:
            return np.array([each.index_min for each in self.by_target])
        return int(self.mean_error.argmin())

    @property
    def index_1se(self) -> Any:
        if self.by_target:
            return np.array([each.index_1se for each in self.by_target])
        errors, least = self.mean_error, self.index_min
        return int((errors <= errors[least] + np.nan_to_num(self.std_error[least])).argmax())

    @property
    def alpha_min(self) -> Any:
        """The alpha with the least mean error; the largest, if there is a tie."""
        return self._alpha(self.index_min)

    @property
    def alpha_1se(self) -> Any:
        """The largest alpha whose mean error is within one standard error of the least."""
        return self._alpha(self.index_1se)

    @property
    def best(self) -> Fit:
        """The fit on all rows at `alpha_min`."""
        return self._fit(self.index_min)

    @property
    def best_1se(self) -> Fit:
        """The fit on all rows at `alpha_1se`."""
        return self._fit(self.index_1se)

    def _alpha(self, index: Any) -> Any:
        return self.alphas[index] if self.by_target else float(self.alphas[index])

    def _fit(self, index: Any) -> Fit:
        return self.path._by_target(index) if self.by_target else self.path[int(index)]

    @property
    def _least_error(self) -> float:
        return float(np.mean([each.mean_error.min() for each in self.by_target or (self,)]))

    @property
    def _choices(self) -> dict[str, int]:
        """The positions of the chosen alphas, if all targets share them."""
        return {} if self.by_target else {"alpha_min": self.index_min, "alpha_1se": self.index_1se}

    def predict(self, X: Matrix, offset: Any = None, **keywords: Any) -> Any:
        """`best.predict`."""
        return self.best.predict(X, offset, **keywords)

    def predict_proba(self, X: Matrix, offset: Any = None, **keywords: Any) -> Floats:
        """`best.predict_proba`."""
        return self.best.predict_proba(X, offset, **keywords)

    def table(self) -> Any:
        """`path.table()`, with the columns `mean_error`, `std_error` and `train_error`."""
        return self.path.table().assign(**{name: getattr(self, name) for name in ERRORS})

    @property
    def _error_name(self) -> str:
        return {"auc": "1 - AUC", "concordance": "1 - C"}.get(self.scoring, self.scoring)

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the held-out and training errors and both choices, on `ax` or in a new figure.

        Every other `l1_ratio` that was tried gets a line, or after `per_target=True` every target.
        """
        from riata._results.plots import plot_validation

        rivals = {f"target {k}": each for k, each in enumerate(self.by_target)} or {
            f"l1_ratio={ratio:g}": each
            for ratio, each in self.by_l1_ratio.items()
            if ratio != self.l1_ratio
        }
        return plot_validation(self, self.path._sizes, self._choices, rivals, self._error_name, ax)

    def plot_path(
        self, x: str = "alpha", *, top: int = 8, feature_names: Any = None, ax: Axes | None = None
    ) -> Axes:
        """`path.plot`, with `alpha_min` and `alpha_1se` marked."""
        from riata._results.plots import plot_path

        model = self.path.model.named(feature_names)
        return plot_path(model, self.path, self.path._sizes, self._choices, x, top, ax)

    def plot_calibration(self, *, bins: int = 10, ax: Axes | None = None) -> Axes:
        """Draw the mean of y against the mean held-out prediction at `alpha_min`.

        It needs `keep=True`. The rows are sorted by prediction, into `bins` of equal weight. With
        a log link and an exposure or offset, both means are rates per unit of exposure.
        """
        from riata._results.plots import plot_calibration

        model, family = self.path.model, self.path.model.family
        if self.held_out is None:
            raise ValueError("plot_calibration needs cross_validate(keep=True)")
        if not family.is_likelihood or family.compares_rows:
            raise ValueError(f"loss={model.loss!r} predicts no mean or probability to calibrate")
        rows, (y, weights, offset) = self.folds >= 0, self._observed
        etas = np.atleast_3d(self.held_out)
        eta = etas[:, self.index_min, np.arange(etas.shape[2])][rows]
        offset = None if offset is None else offset[rows]
        outputs = calibration(family, eta, y[rows], weights[rows], offset, count(bins, "bins"))
        quantity = "probability" if family.is_classifier else "mean"
        if family.has_log_link and offset is not None:
            quantity = "rate per unit of exposure"
        title = f"{model}, alpha={span(self.alpha_min, 3)}"
        return plot_calibration(model, outputs, quantity, title, ax)

    def _row(self, name: str, i: int) -> list[Any]:
        errors = (getattr(self, column)[i] for column in ERRORS)
        return [name, self.alphas[i], len(self.path[i].support), *errors]

    def _repr_html_(self) -> str:
        targets = enumerate(self.by_target[:MOST_ROWS])
        rows = [each._row(f"target {k}", each.index_min) for k, each in targets]
        rows = rows or [self._row("best", self.index_min), self._row("best_1se", self.index_1se)]
        return table(self, ["fit", "alpha", "features", *ERRORS], rows)

    def __repr__(self) -> str:
        errors, spreads = self.mean_error, self.std_error
        choices = [
            f"{name}={self.alphas[i]:.4g} ({len(self.path[i].support):,} features, "
            f"{self._error_name} {errors[i]:.4g} +/- {spreads[i]:.2g})"
            for name, i in self._choices.items()
        ] or [f"alpha_min={span(self.alpha_min)} for {len(self.by_target):,} targets"]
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
    best = min(results, key=lambda each: each._least_error)
    return replace(best, _candidates=tuple(results))
