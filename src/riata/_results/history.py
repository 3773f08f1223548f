"""A record of how a fit converged."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False, repr=False)
class History:
    """A `callback` for one call of `solve`, which keeps what it is told after each iteration.

    Attributes:
        n_iter: The sweeps or gradient steps so far.
        objective: The objective at each of those points.
        dual_gap: The proven bound on its distance from the optimum.
    """

    n_iter: list[int] = field(default_factory=list)
    objective: list[float] = field(default_factory=list)
    dual_gap: list[float] = field(default_factory=list)

    def __call__(self, n_iter: int, objective: float, dual_gap: float) -> None:
        self.n_iter.append(n_iter)
        self.objective.append(objective)
        self.dual_gap.append(dual_gap)

    def plot(self, *, label: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw the gap, and the objective's excess over the least that it reached.

        Args:
            label: Draw only the gap, under this name, to compare several fits on one `ax`.
            ax: Where to draw. The default is a new figure.
        """
        from riata._results.plots import plot_progress

        if label is not None:
            return plot_progress(
                self.n_iter, {label: self.dual_gap}, "iteration", "duality gap", ax
            )
        least = min(self.objective, default=0.0)
        curves = {
            "duality gap": self.dual_gap,
            "objective above its least": [value - least for value in self.objective],
        }
        return plot_progress(self.n_iter, curves, "iteration", "distance from the optimum", ax)

    def __repr__(self) -> str:
        if not self.n_iter:
            return "History(empty)"
        return f"History({self.n_iter[-1]:,} iterations, ending at gap {self.dual_gap[-1]:.2g})"
