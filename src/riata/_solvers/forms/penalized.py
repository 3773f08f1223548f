"""Fits MCP, SCAD or a bridge penalty at any number of alphas and folds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from riata._engine.tasks import (
    CONVERGED,
    MAX_ITER,
    NO_MINIMISER,
    Grid,
    Outcome,
    Request,
    Solutions,
    Task,
)
from riata._inputs.options import Options, refuse
from riata._inputs.session import Opening, Session
from riata._kernels.types import Floats
from riata._results.prediction import Model
from riata._solvers.choice import Router
from riata._solvers.forms import bridge, tapered
from riata._solvers.forms.form import refuse_l2_methods
from riata._solvers.forms.inner import Inner
from riata._solvers.forms.penalties import Bridge, Penalty, Tapered
from riata._solvers.forms.point import Point, as_solutions, each_point
from riata._solvers.forms.reweighting import Reweighting


@dataclass(frozen=True)
class Reweighted:
    """MCP and SCAD start from the lasso at each alpha, and a convex bridge from L-BFGS's fit."""

    name: str
    penalty: Penalty

    def check(self, options: Options) -> None:
        coupled = options.family.is_multiclass
        unsupported = {
            "l1_ratio": options.l1_ratio != 1,
            "within_groups": options.within_groups > 0,
            f"loss={options.loss!r} without multi_task=True": coupled and not options.multi_task,
        }
        if isinstance(self.penalty, Bridge):
            unsupported = {
                f"loss={options.loss!r}": coupled,
                "multi_task": options.multi_task,
                "feature_groups": options.groups is not None,
            } | unsupported
        refuse(f"penalty={self.name!r}", unsupported)
        if self.penalty.l1_ratio > 0:
            refuse_l2_methods(f"penalty={self.name!r}", options)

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
        if isinstance(penalty, Bridge) and penalty.q > 1:
            direct = router.solve_bridge(penalty.q, tasks, alphas, Opening(session, 0.1))
            starts = starts if direct is None else direct.solutions
        solutions: list[Solutions] = []
        for task, start in zip(tasks, starts, strict=True):
            inner, wants_df = Inner(router, task, session), request.wants_df and task.fold == 0
            solutions.append(as_solutions(self._fits(inner, alphas, start, wants_df)))
            session.report(0.1 + 0.9 * len(solutions) / len(tasks))
        return Outcome(alphas, solutions)

    def _fits(
        self, inner: Inner, alphas: Floats, first: Solutions | None, df: bool
    ) -> Iterator[Point]:
        penalty, point = self.penalty, None
        starts = iter(()) if first is None else each_point(first, inner.options.n_features)
        for alpha in alphas.tolist():
            start = next(starts, None)
            inner.n_iter, inner.unbounded = 0 if start is None else int(start.n_iter), False
            if alpha == 0 or not inner.factor.any():
                point = inner.solve(0.0, wants_df=df)
            elif not isinstance(penalty, Bridge):
                assert start is not None
                loop = Reweighting(inner, penalty, alpha)
                step = loop.minimise(start, loop.level)
                point = _stationary(inner.judged(step.point, loop.is_stationary(step)))
            elif penalty.q > 1:
                is_final = start and start.reason in (CONVERGED, MAX_ITER, NO_MINIMISER)
                if start is None or not is_final:
                    start = bridge.convex(inner, penalty, alpha, start or point)
                point = bridge.with_df(inner, penalty, alpha, start) if df else start
            else:
                point = _stationary(bridge.concave(inner, penalty, alpha))
            yield point._replace(n_iter=inner.n_iter)


def _stationary(point: Point) -> Point:
    df = int(np.count_nonzero(point.coef))
    return point._replace(gap=np.nan, df=df, converged=point.keeps_promise)


def _bridge_grid(
    penalty: Bridge, grid: Grid, router: Router, tasks: Sequence[Task], session: Session
) -> Floats:
    """It spans about as much of the fit's range as the lasso's would."""
    q, whole = penalty.q, [Inner(router, task, session) for task in tasks if task.fold == 0]
    depth = grid.depth ** (2 - q) if q < 1 else grid.depth * bridge.NEARLY_NULL ** min(q - 1, 4)
    return grid._replace(depth=depth)(max(bridge.largest_alpha(each, penalty) for each in whole))
