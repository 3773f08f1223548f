"""What `infer` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy  # which loads `special` on first use

from riata._inputs.raw.encoding import listing
from riata._kernels.types import Floats, Integers
from riata._results.display import MOST_ROWS, feature_label, table
from riata._results.prediction import Model
from riata._results.saving import Saveable
from riata._results.tables import feature_table, has_ratios

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Inference(Saveable):
    """Unpenalised coefficients with their uncertainty. Each array has an entry for each of `of`.

    Attributes:
        of: The features of interest, by number.
        coef: Their coefficients, in X's units.
        std_error: Robust to unequal noise, and to dependence within `groups`. It is infinite if
            the data cannot bound the coefficient.
        level: The chance that each `interval` is to hold its true coefficient.
        df: The degrees of freedom of the t distribution behind `interval` and `p_value`.
        controls: The other features that are in the model, by number.
        references: The levels that those in `of` are compared with, by number.
        n_clusters: The number of `groups`, or None if the rows are independent.
    """

    of: Integers
    coef: Floats
    std_error: Floats
    level: float
    df: float
    controls: Integers
    references: Integers
    n_clusters: int | None
    model: Model

    @property
    def feature_names(self) -> list[Any] | None:
        """The names of all features, if X was a data frame. The numbers here index them."""
        names = self.model.feature_names
        return None if names is None else list(names)

    @property
    def interval(self) -> Floats:
        """The lower and upper end for each feature, as k x 2."""
        reach = scipy.special.stdtrit(self.df, (1 + self.level) / 2) * self.std_error
        return np.column_stack([self.coef - reach, self.coef + reach])

    @property
    def p_value(self) -> Floats:
        """Two-sided, against a coefficient of 0, and not adjusted for the number of features."""
        with np.errstate(divide="ignore", invalid="ignore"):  # a y with no noise has no error
            ratios = np.where(self.coef == 0, 0, np.abs(self.coef) / self.std_error)
        return np.asarray(2 * scipy.special.stdtr(self.df, -ratios))

    @property
    def _columns(self) -> dict[str, Floats]:
        lower, upper = self.interval.T
        ends = {"lower": lower, "upper": upper}
        return {"coef": self.coef, "std_error": self.std_error, **ends, "p_value": self.p_value}

    def table(self, *, feature_names: Any = None) -> Any:
        """A pandas frame of each feature's `coef`, `std_error`, `lower`, `upper` and `p_value`.

        A log or logit link adds `ratio`, `ratio_lower` and `ratio_upper`, which are exponentials.
        """
        columns = self._columns
        if has_ratios(self.model.family):
            names = {"ratio": "coef", "ratio_lower": "lower", "ratio_upper": "upper"}
            with np.errstate(over="ignore"):
                columns |= {name: np.exp(columns[source]) for name, source in names.items()}
        return feature_table(self.model.named(feature_names), self.of, columns)

    def plot(self, *, feature_names: Any = None, ax: Axes | None = None) -> Axes:
        """Draw each coefficient with its interval, on `ax` or in a new figure."""
        from riata._results.plots import plot_intervals

        model, title = self.model.named(feature_names), self._summary
        return plot_intervals(model, self.of, self.coef, self.interval, self.level, title, ax)

    @property
    def _summary(self) -> str:
        model, loss = self.model, f"{self.model.loss} loss{self.model.class_note}"
        n_others = model.n_features - len(self.of) - len(self.references)
        clusters = "" if self.n_clusters is None else f", {self.n_clusters:,} clusters"
        references = listing(feature_label(model, j) for j in self.references)
        against = references and f", against {references}"
        return f"{loss}, {len(self.controls):,} of {n_others:,} controls{clusters}{against}"

    def _repr_html_(self) -> str:
        columns, labels = self._columns, [feature_label(self.model, j) for j in self.of]
        return table(self, ["feature", *columns], zip(labels, *columns.values(), strict=True))

    def __repr__(self) -> str:
        shown = zip(self.of[:MOST_ROWS], self.coef, self.interval, strict=False)
        effects = [
            f"{feature_label(self.model, j)} {coef:.4g} [{lower:.4g}, {upper:.4g}]"
            for j, coef, (lower, upper) in shown
        ] + ["..."] * (len(self.of) > MOST_ROWS)
        return f"Inference({self._summary}, {100 * self.level:g}% intervals: {', '.join(effects)})"
