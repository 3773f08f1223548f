"""`solve_penalized`: reads a penalty's name, and fits it at any number of alphas and folds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riata._api.solver import _prepared
from riata._engine.base import Outcome, Request, Solutions, Task
from riata._inputs.arrays import choice, number
from riata._inputs.grid import Grid
from riata._inputs.options import Options, refuse
from riata._inputs.response import read_response
from riata._inputs.session import Session
from riata._kernels.types import Floats, Matrix
from riata._results.fits import Fit
from riata._results.prediction import Model
from riata._solvers.choice import Router
from riata._solvers.forms import bridge, tapered
from riata._solvers.forms.adaptive import Adaptive
from riata._solvers.forms.form import UNPENALISED, Form, Opening, finish
from riata._solvers.forms.inner import Inner
from riata._solvers.forms.penalties import Bridge, Penalty, Tapered
from riata._solvers.forms.point import Point, as_solutions, each_point
from riata._solvers.forms.reweighting import Reweighting

PENALTIES = ("adaptive", "mcp", "scad", "bridge")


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
    solver, y = _prepared(X, y, options, UNPENALISED)
    form.check(solver._options)
    response = read_response(y, solver._options)
    tasks = solver._tasks(response)
    with Session(solver._options, len(tasks)) as session:
        outcome = form.solve(solver._router, tasks, Request(np.array([alpha])), session)
    return finish(outcome, solver._options, form.label(solver._model(response)), response)


def read_penalty(penalty: Any, gamma: Any, q: Any, initial: Any = None) -> Form:
    name = choice(penalty, "penalty", PENALTIES)
    unused = {
        "gamma": gamma is not None and name == "bridge",
        "q": q is not None and name != "bridge",
        "initial": initial is not None and name != "adaptive",
    }
    refuse(f"penalty={name!r}", unused)
    if name == "bridge":
        if q is None:
            raise ValueError("penalty='bridge' needs q, the power of abs(w)")
        return Reweighted(name, Bridge(number(q, "q")))
    default, lowest = {"adaptive": (1.0, 0), "mcp": (3.0, 0), "scad": (3.7, 1)}[name]
    gamma = default if gamma is None else number(gamma, "gamma")
    if gamma <= lowest:
        raise ValueError(f"gamma must be greater than {lowest} for penalty={name!r}, not {gamma}")
    if name == "adaptive":
        return Adaptive(gamma, initial)
    return Reweighted(name, Tapered(gamma, knee=lowest))


@dataclass(frozen=True)
class Reweighted:
    """MCP and SCAD start from the lasso at each alpha, and a convex bridge from its last fit."""

    name: str
    penalty: Penalty

    def check(self, options: Options) -> None:
        coupled = options.loss == "multinomial"
        unsupported = {
            "l1_ratio": options.l1_ratio != 1,
            "loss='multinomial' without multi_task=True": coupled and not options.multi_task,
        }
        if isinstance(self.penalty, Bridge):
            unsupported = {
                "loss='multinomial'": coupled,
                "multi_task": options.multi_task,
                "feature_groups": options.groups is not None,
            } | unsupported
        refuse(f"penalty={self.name!r}", unsupported)

    def label(self, model: Model) -> Model:
        if isinstance(self.penalty, Bridge):
            return model._replace(penalty=f"bridge q={self.penalty.q:g}")
        return model._replace(penalty=self.name.upper())

    def solve(
        self, router: Router, tasks: Sequence[Task], request: Request, session: Session
    ) -> Outcome:
        penalty, alphas = self.penalty, request.alphas
        if penalty == Bridge(1.0):
            return router.solve(tasks, request, session)
        if isinstance(penalty, Tapered) and tapered.suits(router.options):
            return tapered.solve(penalty, router, tasks, request, session)
        starts: Sequence[Solutions | None] = [None] * len(tasks)
        if not isinstance(penalty, Bridge):
            lasso = router.solve(tasks, Request(alphas), Opening(session, 0.1))
            alphas, starts = lasso.alphas, lasso.solutions
        elif isinstance(alphas, Grid):
            alphas = _bridge_grid(penalty, alphas, router, tasks, session)
        assert not callable(alphas)
        solutions: list[Solutions] = []
        unbounded: list[bool] = []
        for task, start in zip(tasks, starts, strict=True):
            inner, wants_df = Inner(router, task, session), request.wants_df
            fits = self._fits(inner, alphas, start, wants_df and task.fold == 0, unbounded)
            solutions.append(as_solutions(fits))
            session.report(0.1 + 0.9 * len(solutions) / len(tasks))
        return Outcome(alphas, solutions, unbounded=any(unbounded))

    def _fits(
        self, inner: Inner, alphas: Floats, lasso: Solutions | None, df: bool, unbounded: list[bool]
    ) -> Iterator[Point]:
        penalty, point = self.penalty, None
        is_convex = isinstance(penalty, Bridge) and penalty.q > 1
        starts = iter(()) if lasso is None else each_point(lasso, inner.options.n_features)
        for alpha in alphas.tolist():
            start = next(starts, None)
            inner.n_iter, inner.unbounded = 0 if start is None else int(start.n_iter), False
            if alpha == 0 or not inner.factor.any():
                point = inner.solve(0.0, wants_df=df)
            elif not isinstance(penalty, Bridge):
                assert start is not None
                loop = Reweighting(inner, penalty, alpha)
                step = loop.minimise(start, loop.level)
                point = _stationary(step.point, loop.is_stationary(step))
            elif is_convex:
                point = bridge.convex(inner, penalty, alpha, point, df)
            else:
                point = bridge.concave(inner, penalty, alpha)
                point = _stationary(point, bool(point.complete))
            unbounded.append(inner.unbounded)
            yield point._replace(n_iter=inner.n_iter)


def _stationary(point: Point, is_stationary: bool) -> Point:
    df = int(np.count_nonzero(point.coef))
    return point._replace(gap=np.nan, df=df, converged=is_stationary, complete=is_stationary)


def _bridge_grid(
    penalty: Bridge, grid: Grid, router: Router, tasks: Sequence[Task], session: Session
) -> Floats:
    """It spans about as much of the fit's range as the lasso's would."""
    q, whole = penalty.q, [Inner(router, task, session) for task in tasks if task.fold == 0]
    depth = grid.depth ** (2 - q) if q < 1 else grid.depth * bridge.NEARLY_NULL ** min(q - 1, 4)
    return grid._replace(depth=depth)(max(bridge.largest_alpha(each, penalty) for each in whole))
