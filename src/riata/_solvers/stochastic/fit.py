"""A stochastic fit: its result, and when its epochs end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from riata._inputs.session import Session
from riata._results.fits import Fit
from riata._solvers.stochastic.descent import Iterate, StochasticDescent
from riata._solvers.stochastic.judge import Judge
from riata._solvers.stochastic.validation import Validation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEAST_EPOCHS = 8  # so many must be kept before slow progress means anything
LATE_STEPS, LATE_SLACK = 5000, 10  # after so many steps, slow progress is not a slow start
HISTORY = np.dtype(
    [(name, float) for name in ("objective", "loss", "validation_loss", "learning_rate")]
    + [("n_nonzero", int), ("kept", bool)]
)


@dataclass(frozen=True, eq=False, repr=False)
class StochasticFit(Fit):
    """A `Fit` whose `n_iter` counts epochs.

    Its `stop_reason` can also be "validation".

    Attributes:
        history: A structured array with a row per epoch: the `objective`, `loss`,
            `validation_loss` (NaN without `validation`) and `n_nonzero` after it, its
            `learning_rate`, and whether it was `kept` or undone.
    """

    history: NDArray[np.void]

    def plot_history(self, *, ax: Axes | None = None) -> Axes:
        """Draw the objective and losses after each kept epoch, on `ax` or in a new figure."""
        from riata._results.plots import plot_progress

        kept = self.history[self.history["kept"]]
        names = ("objective", "loss", "validation_loss")
        curves = {name: kept[name] for name in names if not np.isnan(kept[name]).all()}
        return plot_progress(np.flatnonzero(self.history["kept"]) + 1, curves, "epoch", "value", ax)


def run_epochs(
    descent: StochasticDescent,
    judge: Judge,
    held_out: Validation | None,
    rng: Any,
    reduce_variance: bool,
    session: Session,
) -> tuple[NDArray[np.void], str]:
    """The history, and why the epochs ended."""
    options, history, objectives = descent.options, [], [descent.best.objective]
    if not np.isfinite(objectives[0]):
        raise ValueError(
            "the objective overflows at the start: bring coef_init and bounds nearer 0"
        )
    for epoch in range(options.max_iter):
        (kept, rate), best = descent.epoch(rng, reduce_variance), descent.best
        stop = held_out is not None and (kept or epoch == 0) and held_out.should_stop(best)
        held_out_loss = np.nan if held_out is None else held_out.loss
        size = np.count_nonzero(best.coef)
        history.append((best.objective, best.loss, held_out_loss, rate, size, kept))
        if kept:
            objectives.append(best.objective)
        # Even where the error falls only as 1 / epochs, the later half gains as much as is left.
        gain = objectives[len(objectives) // 2] - best.objective
        slack = LATE_SLACK if epoch * descent.n_batches >= LATE_STEPS else 1
        stalled = gain <= slack * options.tol * descent.null_loss
        stalled &= len(objectives) > LEAST_EPOCHS
        if stalled and held_out is None:
            stalled = not _should_go_on(judge, best, gain, epoch + 1)
        if stop or stalled:
            return np.array(history, HISTORY), "validation" if stop else "stalled"
        session.report((epoch + 1) / options.max_iter)
    return np.array(history, HISTORY), "max_iter"


def _should_go_on(judge: Judge, best: Iterate, gain: float, n_epochs: int) -> bool:
    """Slow epochs go on while the promise is not kept, and would be by `max_iter` at their rate."""
    if n_epochs >= 2 * judge.n_epochs:
        judge.descend(best, n_epochs)
    halves_left = (judge.options.max_iter - n_epochs) / (n_epochs / 2)
    return not judge.accepts(best) and judge.can_reach(best, gain, halves_left)
