"""`best_subset`: checks its arguments, and refits the features that the search chose."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._api.solver import solve
from riata._inputs.arrays import count, number
from riata._inputs.data import read_stored
from riata._inputs.options import ROW_OPTIONS, Options, refuse, refuse_others
from riata._inputs.raw.survey import Recipe
from riata._inputs.response import read_targets
from riata._inputs.session import Session
from riata._kernels.types import Floats, Integers, Matrix
from riata._results.convergence import warn
from riata._results.prediction import Model
from riata._solvers.choice import Router
from riata._solvers.subset.best import SubsetFit, choose
from riata._solvers.subset.regression import Regression

SUPPORTED = (*ROW_OPTIONS, "fit_intercept", "standardize", "loss", "n_threads", "progress")


def best_subset(X: Matrix, y: Any, k: int, *, budget: float = 1e10, **options: Any) -> SubsetFit:
    """Least squares on the best `k` features, or on fewer if more would add nothing.

    Args:
        budget: The multiply-adds that each stage of the search may spend. The default takes a few
            seconds. Past it, the best subset found is returned unproven, with a warning.
        **options: `fit_intercept`, `sample_weight`, `offset`, `n_threads`, `progress` and those
            for raw frames, as in `Solver`. `standardize` is accepted, and cannot change the answer.
    """
    recipe, options = Recipe.split(options)
    refuse_others("best_subset", options, SUPPORTED)
    k, budget = count(k, "k", 0), number(budget, "budget")
    settings = Options(read_stored(X, "best_subset", recipe), **options)
    refuse("best_subset", {f"loss={settings.loss!r}": not settings.family.is_quadratic})
    target, *others = read_targets(y, settings).values
    if others:
        raise ValueError("best_subset takes one target, but y has several columns")
    with Session(settings) as session:
        problem = Regression(settings, target, session.runner)
        features, share, n_nodes = choose(problem, target, k, budget, session)
        coef, intercept, objective = _refit(features, target, problem.null, session)
        scales = None
        if settings.standardize:
            scales = Router(settings, [settings.weights]).measurements.deviations()
    null = problem.null
    gap = 0.0 if share is None else max(objective - share * null, 0.0)
    if share is not None:
        warn(
            f"The subset is the best found, but is not proven: its objective, {objective:.4g}, is "
            f"{gap:.3g} above the lower bound. Raise budget (now {budget:g}), or use a smaller k "
            "or fewer features."
        )
    model = Model.of(settings, scales=scales).using(features)
    outcome = coef, intercept, 0.0, objective, null, gap, share is None, n_nodes
    reason = "converged" if share is None else "budget"
    return SubsetFit(*outcome, model, k, method="branch_and_bound", stop_reason=reason)


def _refit(
    features: Integers, y: Floats, null: float, session: Session
) -> tuple[Floats, float, float]:
    """The coefficients, intercept and objective, by the solver that is careful with rounding."""
    options = session.options
    coef = np.zeros(options.n_features)
    if len(features) == 0:
        return coef, float(options.weights @ y) * options.fit_intercept, null
    features = np.sort(features)
    columns = options.data.design.take(features) if len(features) < len(coef) else options.data
    fit = solve(
        columns,
        y,
        0.0,
        fit_intercept=options.fit_intercept,
        sample_weight=options.weights,
        standardize=True,
        tol=1e-10,
        n_threads=options.n_threads,
        progress=False,
    )
    coef[features] = fit.coef
    return coef, fit.intercept, fit.objective
