"""`solve_stochastic`: when its epochs end, and what is proven about their result."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from riata._design.moments import Moments
from riata._engine.base import Request, Task
from riata._inputs.arrays import flag, generator, number, vector
from riata._inputs.data import read_stored
from riata._inputs.options import Options, changed, refuse
from riata._inputs.response import Part, read_response
from riata._inputs.session import Session
from riata._kernels.types import Matrix
from riata._results.convergence import warn
from riata._results.fits import Fit
from riata._results.prediction import Model
from riata._solvers.choice import Router
from riata._solvers.stochastic.descent import Descent, Iterate
from riata._solvers.stochastic.geometry import by_rows
from riata._solvers.stochastic.optimizers import Settings
from riata._solvers.stochastic.validation import Validation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OPTIONS = (
    *("l1_ratio", "fit_intercept", "standardize", "sample_weight", "penalty_factor", "bounds"),
    *("offset", "exposure", "loss", "huber_delta", "tol", "max_iter", "n_threads", "progress"),
    "frequency_weights",
)
MAX_EPOCHS, MAX_STEPS = 1000, 20_000  # by default, a fit may go on until it has had both
LEAST_EPOCHS = 8  # that were kept, before slow progress means anything
LATE_STEPS, LATE_SLACK = 5000, 10  # after so many steps, slow progress is not a slow start
HISTORY = np.dtype(
    [(name, float) for name in ("objective", "loss", "validation_loss", "learning_rate")]
    + [("n_nonzero", int), ("kept", bool)]
)


@dataclass(frozen=True, eq=False, repr=False)
class StochasticFit(Fit):
    """A `Fit` whose `n_iter` counts epochs.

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


def solve_stochastic(
    X: Matrix,
    y: Any,
    alpha: float,
    *,
    optimizer: str = "adam",
    batch_size: int | None = None,
    learning_rate: float | None = None,
    validation: Any = None,
    random_state: Any = 0,
    reduce_variance: bool = True,
    coef_init: Any = None,
    **options: Any,
) -> StochasticFit:
    """Fit one penalty strength by proximal gradient steps on shuffled batches of rows.

    It ends when the later half of its epochs gained under `tol` times the null objective (ten times
    that after 5,000 steps), or after `max_iter` epochs. Neither warns, and `dual_gap` is a true
    bound either way.

    Args:
        optimizer: "sgd", "momentum", "nesterov", "adagrad", "adadelta", "rmsprop" or "adam".
        batch_size: The most rows in a step, 32 by default. n or more is batch gradient descent.
        learning_rate: For standardised columns and y. By default it comes from the data and grows
            while epochs succeed. An epoch that raises the objective is undone, and cuts the rate.
        validation: `(X, y)` or `(X, y, offset)`. The fit ends after ten epochs with no new least
            loss on these rows, and returns the iterate that had it.
        random_state: A seed or a NumPy generator, for the shuffles.
        reduce_variance: Correct each batch's gradient by the full one from the epoch's start
            (SVRG), so that noise dies out and zeros stay zero. False is the textbook estimate.
        coef_init: Coefficients to start from.
        **options: Those of `Solver`, except `solver`, `feature_groups`, `multi_task` and the
            multinomial loss.
    """
    refuse("solve_stochastic", {name: name not in OPTIONS for name in options})
    alpha, settings = number(alpha, "alpha"), Settings.read(optimizer, batch_size, learning_rate)
    rng, reduce_variance = generator(random_state), flag(reduce_variance, "reduce_variance")
    shared = Options(read_stored(X, "solve_stochastic"), **options)
    if options.get("max_iter") is None:
        shared.max_iter = max(MAX_EPOCHS, MAX_STEPS // settings.n_batches(shared.sample.rows))
    refuse("solve_stochastic", {"loss='multinomial'": shared.loss == "multinomial"})
    response = read_response(y, shared)
    if len(response.parts) > 1:
        raise ValueError("solve_stochastic takes one target, but y has several columns")
    part, model = response.parts[0], Model.of(shared, response.classes, response.huber_deltas)
    start = vector(0 if coef_init is None else coef_init, "coef_init", model.n_features, "feature")
    held_out = None if validation is None else Validation(validation, model, part.loss)
    with Session(shared) as session:
        moments = Moments(shared.data.design, shared.weights, shared.fit_intercept)
        descent = Descent(by_rows(X, shared.data), part, alpha, settings, moments, session)
        descent.start(start)
        history = _descend(descent, held_out, rng, reduce_variance, session)
        best = (held_out and held_out.best) or descent.best
        del descent  # with any copy of X by rows
        lower_bound, null = _certify(best, part, alpha, moments, session)
    if not history["kept"].any():
        warn("Every epoch diverged, so this is the start: lower learning_rate, or raise max_iter.")
    if shared.standardize:
        model = model._replace(scales=moments.arrays()[1]).using(np.flatnonzero(best.coef))
    gap = max(best.objective - lower_bound, 0.0)
    outcome = best.objective, null, gap, gap <= 2 * shared.tol * null, len(history)
    return StochasticFit(best.coef.copy(), best.intercept, alpha, *outcome, model, history)


def _descend(
    descent: Descent, held_out: Validation | None, rng: Any, reduce_variance: bool, session: Session
) -> NDArray[np.void]:
    options, history, objectives = descent.options, [], [descent.best.objective]
    if not np.isfinite(objectives[0]):
        raise ValueError(
            "the objective overflows at the start: bring coef_init and bounds nearer 0"
        )
    for epoch in range(options.max_iter):
        (kept, rate), best = descent.epoch(rng, reduce_variance), descent.best
        stop = held_out is not None and (kept or epoch == 0) and held_out.judge(best)
        held_out_loss = np.nan if held_out is None else held_out.loss
        size = np.count_nonzero(best.coef)
        history.append((best.objective, best.loss, held_out_loss, rate, size, kept))
        objectives += [best.objective] * kept
        # Even where the error falls only as 1 / epochs, the later half gains as much as is left.
        gain = objectives[len(objectives) // 2] - best.objective
        slack = LATE_SLACK if epoch * descent.n_batches >= LATE_STEPS else 1
        stalled = gain <= slack * options.tol * descent.null_loss
        if stop or (stalled and len(objectives) > LEAST_EPOCHS):
            break
        session.report((epoch + 1) / options.max_iter)
    return np.array(history, HISTORY)


def _certify(
    iterate: Iterate, part: Part, alpha: float, moments: Moments, session: Session
) -> tuple[float, float]:
    """A lower bound on the optimum, and the null objective, from the engine with no iterations."""
    idle = changed(session.options, solver="cd", max_iter=0)
    task = Task(part.target, idle.l1_ratio, 0, iterate.coef[:, None], part.offset, part.loss)
    router = Router(idle, [idle.weights])
    router.rows.moments[0] = moments  # which saves it a pass
    outcome = router.solve([task], Request(np.array([alpha])), session)
    objective, gap, null = map(outcome.solutions[0].summary, ("objective", "gap", "null_objective"))
    return max(0.0, (objective - gap).item()), null.item()
