"""`solve_stochastic`, and the checks of its arguments."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._inputs.arrays import flag, generator, number, vector
from riata._inputs.data import read_stored
from riata._inputs.options import NAMES, Options, refuse, refuse_others
from riata._inputs.raw.survey import Recipe
from riata._inputs.response import read_targets
from riata._inputs.session import Session
from riata._kernels.types import Matrix
from riata._results.convergence import warn
from riata._results.prediction import Model
from riata._solvers.choice import Router
from riata._solvers.pilot import split_targets
from riata._solvers.stochastic.descent import StochasticDescent
from riata._solvers.stochastic.fit import StochasticFit, run_epochs
from riata._solvers.stochastic.judge import Judge
from riata._solvers.stochastic.optimizers import Settings
from riata._solvers.stochastic.validation import Validation

SUPPORTED = set(NAMES) - {"solver", "feature_groups", "multi_task"}
MAX_EPOCHS, MAX_STEPS = 1000, 20_000  # by default, a fit may go on until it has had both
DIVERGED = "Every epoch diverged, so this is the start: lower learning_rate, or raise max_iter."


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

    It keeps the promise of `solve`, or warns: after `max_iter` epochs, or once progress is too slow
    to keep it by then. A stop by `validation` does not warn. `dual_gap` is always a true bound.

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
            multinomial, quantile, hinge and Cox losses.
    """
    recipe, options = Recipe.split(options)
    refuse_others("solve_stochastic", options, SUPPORTED)
    alpha, settings = number(alpha, "alpha"), Settings.read(optimizer, batch_size, learning_rate)
    rng, reduce_variance = generator(random_state), flag(reduce_variance, "reduce_variance")
    shared = Options(read_stored(X, "solve_stochastic", recipe), **options)
    if options.get("max_iter") is None:
        epochs = max(MAX_EPOCHS, MAX_STEPS // settings.n_batches(shared.sample.rows))
        shared = shared.with_method(max_iter=epochs)
    is_coupled = shared.family.is_multiclass or shared.family.compares_rows
    refuse("solve_stochastic", {f"loss={shared.loss!r}": is_coupled})
    response = split_targets(read_targets(y, shared), shared)
    if len(response.parts) > 1:
        raise ValueError("solve_stochastic takes one target, but y has several columns")
    part, model = response.parts[0], Model.of(shared, response.classes, response.parameters)
    start = vector(0 if coef_init is None else coef_init, "coef_init", model.n_features, "feature")
    held_out = None if validation is None else Validation(validation, model, part.family)
    with Session(shared) as session:
        router = Router(shared, [shared.weights])
        moments = router.measurements.moments()
        descent = StochasticDescent(part, alpha, settings, moments, session)
        descent.start(start)
        judge = Judge(part, alpha, router, session)
        history, reason = run_epochs(descent, judge, held_out, rng, reduce_variance, session)
        best = (held_out and held_out.best) or descent.best
        del descent  # with any copy of X by rows
        is_as_asked = held_out is not None and reason != "max_iter"
        judge.descend(best, 0 if is_as_asked else len(history))
        if judge.accepts(best):
            reason = "converged"
        elif not history["kept"].any():
            warn(DIVERGED)
        elif not is_as_asked:
            reason = judge.obstacle(reason)
            warn(judge.shortfall(best, reason, reduce_variance))
    if shared.standardize:
        model = model._replace(scales=moments.arrays()[1]).using(np.flatnonzero(best.coef))
    proof = judge.null, judge.gap(best), judge.has_converged(best)
    outcome = best.coef.copy(), best.intercept, alpha, best.objective, *proof
    return StochasticFit(
        *outcome, len(history), model, history, method="stochastic", stop_reason=reason
    )
