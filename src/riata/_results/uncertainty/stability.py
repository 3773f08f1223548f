"""What `stability_selection` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from riata._inputs.arrays import count
from riata._kernels.types import Floats, Integers
from riata._results.display import MOST_ROWS, feature_label, table
from riata._results.prediction import Model
from riata._results.saving import Saveable
from riata._results.tables import feature_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class StabilitySelection(Saveable):
    """How often each feature is among the first to enter, over half-samples of the rows.

    Attributes:
        frequencies: For each feature, the share of the half-samples that chose it or its group.
        threshold: The least frequency in the `support`.
        false_positives: The bound on the expected number of false features in the `support`, or
            with `feature_groups` of false groups.
        per_resample: The most penalised features or groups that a half-sample chose.
        resamples: The number of half-samples.
    """

    frequencies: Floats
    threshold: float
    false_positives: float
    per_resample: int
    resamples: int
    model: Model

    @property
    def feature_names(self) -> list[Any] | None:
        """The names of all features, if X was a data frame."""
        names = self.model.feature_names
        return None if names is None else list(names)

    @property
    def support(self) -> Integers:
        """The stable features, by number."""
        return np.flatnonzero(self.frequencies >= self.threshold)

    @property
    def _ranked(self) -> Integers:
        """The features that were ever chosen, the most frequent first."""
        return np.argsort(-self.frequencies, kind="stable")[: np.count_nonzero(self.frequencies)]

    def table(self, *, feature_names: Any = None) -> Any:
        """A pandas frame of the features that were ever chosen: `frequency`, and `stable`."""
        ranked = self._ranked
        frequencies = self.frequencies[ranked]
        columns = {"frequency": frequencies, "stable": frequencies >= self.threshold}
        return feature_table(self.model.named(feature_names), ranked, columns)

    def plot(self, *, top: int = 20, feature_names: Any = None, ax: Axes | None = None) -> Axes:
        """Draw the `top` largest frequencies and the threshold, on `ax` or in a new figure."""
        from riata._results.plots import plot_frequencies

        model, shown = self.model.named(feature_names), self._ranked[: count(top, "top")]
        frequencies = self.frequencies[shown]
        return plot_frequencies(model, shown, frequencies, self.threshold, self._summary, ax)

    @property
    def _summary(self) -> str:
        return (
            f"{self.model}, {len(self.support):,} of {self.model.n_features:,} features stable, "
            f"false_positives={self.false_positives:g}"
        )

    def _repr_html_(self) -> str:
        rows = [
            [feature_label(self.model, j), self.frequencies[j], j in self.support]
            for j in self._ranked[:MOST_ROWS]
        ]
        return table(self, ["feature", "frequency", "stable"], rows)

    def __repr__(self) -> str:
        return (
            f"StabilitySelection({self._summary}, threshold {self.threshold:.3g} "
            f"of {self.resamples:,} half-samples)"
        )
