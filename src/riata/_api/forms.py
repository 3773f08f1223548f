"""The constrained, non-convex and relaxed forms of a fit."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from riata._api.form_arguments import UNPENALISED, read_penalty
from riata._api.solver import prepared
from riata._engine.tasks import Outcome, Request
from riata._inputs.arrays import number
from riata._inputs.options import Options, refuse, refuse_keywords
from riata._inputs.raw.survey import Recipe
from riata._inputs.response import Response
from riata._inputs.session import Session
from riata._kernels.types import Matrix
from riata._results.assembly import make_fit, translated, with_baseline
from riata._results.convergence import check_outcome
from riata._results.fits import Fit
from riata._results.prediction import Model
from riata._solvers.forms.constrained import Ball, minimise_in_ball
from riata._solvers.forms.form import refuse_l2_methods
from riata._solvers.forms.inner import Inner
from riata._solvers.forms.point import as_solutions
from riata._solvers.forms.relaxed import relaxed


def solve_constrained(X: Matrix, y: Any, radius: float, *, norm: int = 1, **options: Any) -> Fit:
    """Minimise the mean loss subject to `norm(w) <= radius`.

    `Fit.alpha` is the lasso or ridge alpha that gives the same coefficients, `Fit.objective` is the
    loss, and `Fit.dual_gap` bounds its excess over the least loss in the ball. If the ball holds
    the unpenalised fit, that is returned with an alpha of 0.

    Args:
        norm: 1 for `sum(v * abs(w))`, or 2 for `sqrt(sum(v * w**2))`, where v is `penalty_factor`.
            `standardize`, `feature_groups` and `multi_task` change it as they do the penalty.
        **options: See `Solver`. `norm` takes the place of `l1_ratio`.
    """
    radius = number(radius, "radius")
    if isinstance(norm, bool) or not np.isscalar(norm) or norm not in (1, 2):
        raise ValueError(f"norm must be 1 or 2, not {norm!r}")
    refuse_keywords("solve_constrained", options, "l1_ratio")
    solver, y = prepared(X, y, options | {"l1_ratio": 2 - norm}, UNPENALISED)
    refuse("solve_constrained", {"within_groups": solver._options.within_groups})
    if norm == 1:
        refuse_l2_methods("solve_constrained with norm=1", solver._options)
    response = solver._response(y)
    task, *others = solver._tasks(response)
    if others:
        raise ValueError("each column of y has its own alpha: pass one, or use multi_task=True")
    with Session(solver._options) as session:
        inner = Inner(solver._router, task, session)
        alpha, point = minimise_in_ball(Ball(inner, radius, int(norm)))
        session.report(1.0)
    solutions = as_solutions([point._replace(n_iter=inner.n_iter)])
    outcome = Outcome(np.array([alpha]), [solutions])
    return _finish(outcome, solver._options, solver._model(response), response)


def solve_penalized(
    X: Matrix,
    y: Any,
    alpha: float,
    *,
    penalty: str,
    gamma: float | None = None,
    q: float | None = None,
    initial: Any = None,
    **options: Any,
) -> Fit:
    """Fit a penalty that shrinks large coefficients less, or more, than the lasso does.

    Where the problem is not convex (MCP, SCAD, and a bridge with q < 1), `converged` means that
    the fit is stationary, and `dual_gap` is NaN.

    Args:
        penalty: "adaptive" for `alpha * sum(abs(w) / abs(initial)**gamma)`; "mcp" or "scad", which
            start as the lasso does and are flat beyond `gamma * alpha`; or "bridge" for
            `alpha * sum(abs(w)**q)`.
        gamma: By default 1 for "adaptive", 3 for "mcp" and 3.7 for "scad".
        q: The bridge's power, at least 0. With 0 it counts the non-zeros.
        initial: The adaptive lasso's first stage, as coefficients or a `Fit`. The default is least
            squares if n >= 2 p, and for fewer rows or another loss standardised ridge at p / n.
        **options: See `Solver`. MCP and SCAD are usually wanted with `standardize=True`.
    """
    alpha, form = number(alpha, "alpha"), read_penalty(penalty, gamma, q, initial)
    solver, y = prepared(X, y, options, UNPENALISED)
    form.check(solver._options)
    response = solver._response(y)
    tasks = solver._tasks(response)
    with Session(solver._options, len(tasks)) as session:
        outcome = form.solve(solver._router, tasks, Request(np.array([alpha])), session)
    return _finish(outcome, solver._options, form.label(solver._model(response)), response)


def relax(fit: Fit, X: Matrix, y: Any, *, gamma: float = 0.0, **options: Any) -> Fit:
    """`gamma * fit + (1 - gamma) *` the unpenalised fit on `fit`'s support.

    `objective` is the mean loss of that mix. `dual_gap` and `converged` are the unpenalised fit's.

    Args:
        gamma: From 0 (no shrinkage is left) to 1 (the coefficients of `fit`).
        **options: See `Solver`. The loss and its parameter, `fit_intercept`, `standardize` and
            `multi_task` default to the fit's. If it had `sample_weight`, `offset` or `bounds`, they
            must be passed again; None refits without the weights or the bounds. A raw frame is
            encoded as the fit's was.
    """
    if not isinstance(fit, Fit):
        raise TypeError(f"fit must be a riata.Fit, not {type(fit).__name__}")
    gamma, model = number(gamma, "gamma", 0, 1), fit.model
    refuse_keywords("relax", options, "l1_ratio", "penalty_factor", "feature_groups")
    X, options = model.features_of(X, options.get("unseen")), Recipe.split(options)[1]
    solver, y = prepared(X, y, _with_kept(fit, options), UNPENALISED)
    checked, response = solver._options, solver._response(y)
    _check_match(fit, checked, response.classes)
    tasks, outputs = solver._tasks(response), len(response.parts[0].target)
    if np.size(fit.intercept) != len(tasks) * outputs:
        raise ValueError(f"y gives {len(tasks) * outputs} outputs, unlike the fit")
    if checked.data.origin is not None:
        fit = translated(fit, -checked.data.origin)
    coefs = fit.coef.reshape(len(tasks), outputs, -1).swapaxes(1, 2)
    levels = np.reshape(fit.intercept, (len(tasks), outputs))
    solutions = []
    with Session(checked, len(tasks)) as session:
        for task, coef, level in zip(tasks, coefs, levels, strict=True):
            inner = Inner(solver._router, task, session)
            solutions.append(as_solutions([relaxed(inner, coef, level, gamma)]))
            session.report(len(solutions) / len(tasks))
    outcome = Outcome(np.array([np.max(fit.alpha)]), solutions)
    model = solver._model(response)._replace(l1_ratio=fit.l1_ratio, penalty=model.penalty)
    refit = _finish(outcome, checked, model._replace(relax=gamma), response)
    return replace(refit, alpha=fit.alpha)


def _with_kept(fit: Fit, options: dict[str, Any]) -> dict[str, Any]:
    """The options, and those that the fit keeps. It asks for the ones that it does not keep."""
    model = fit.model
    for name, had in (("sample_weight", model.sample.weighted), ("bounds", model.bounded)):
        if had and name not in options:
            raise ValueError(
                f"the fit had {name}, which it does not keep: pass {name} to relax too, "
                f"or {name}=None to refit without"
            )
    kept = {name: getattr(model, name) for name in ("loss", "fit_intercept", "multi_task")}
    if fit.baseline is not None:
        options = fit.baseline.options("relax", options)
    kept["standardize"] = model.scales is not None
    option = model.family.parameter_name
    if option and options.get("loss", fit.loss) == fit.loss and options.get(option) is None:
        return kept | options | {option: model.parameter(option)}
    return kept | options


def _check_match(fit: Fit, options: Options, classes: Any) -> None:
    fit.model.read(options.data)
    if options.loss != fit.loss:
        raise ValueError(f"loss={options.loss!r} differs from the fit's, {fit.loss!r}")
    if classes is not None and not np.array_equal(classes, fit.classes):
        raise ValueError("y has other classes than the fit")
    if fit.model.needs_offset and options.offset is None:
        raise ValueError("the fit had an offset or exposure, so relax needs one too")


def _finish(outcome: Outcome, options: Options, model: Model, response: Response) -> Fit:
    check_outcome(outcome, options)
    fit = make_fit(float(outcome.alphas[0]), outcome.solutions, model, response.is_2d)
    return with_baseline(translated(fit, options.data.origin), response, options)
