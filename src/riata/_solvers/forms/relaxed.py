"""The relaxed lasso: the penalty chooses the features, and a second fit undoes its shrinkage."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from riata._engine.tasks import Outcome, Request, Solutions, Task
from riata._inputs.options import Options, refuse
from riata._inputs.session import Opening, Session
from riata._kernels.types import Floats
from riata._results.prediction import Model
from riata._solvers.choice import Router
from riata._solvers.forms.form import Form, refuse_l2_methods
from riata._solvers.forms.inner import Inner, Narrow
from riata._solvers.forms.point import Point, as_solutions, each_point


def relaxed(inner: Inner, coef: Floats, intercepts: Floats, gamma: float) -> Point:
    """The mix of a fit, whose `coef` is features x outputs, with the refit on its support."""
    refit = _refit(inner, np.ascontiguousarray(coef))
    return _mix(inner, refit._replace(coef=coef, intercepts=intercepts), refit, gamma)


def _refit(inner: Inner, coef: Floats, narrow: Narrow | None = None) -> Point:
    """Classes that are not tied by `multi_task` are refitted on the union of their supports."""
    used = np.asarray(coef.any(axis=1))
    narrow = narrow or inner.narrowed(used)
    if narrow is not None:
        return narrow.widen(_refit(narrow, coef[narrow.features]))
    point = inner.solve(0.0, factor=np.where(used, 1.0, np.inf), start=coef)
    return point._replace(df=int(np.count_nonzero(point.coef)))


def _mix(inner: Inner, first: Point, refit: Point, gamma: float) -> Point:
    if gamma == 0:
        return refit
    mix = refit._replace(coef=first.coef, intercepts=first.intercepts).towards(refit, 1 - gamma)
    loss, df = inner.loss(mix.coef, mix.intercepts), refit.df + gamma * (first.df - refit.df)
    return mix._replace(objective=loss, loss=loss, df=df)


@dataclass
class TwoStages:
    """Fits and refits, which the latest router keeps for all the gammas."""

    first: Form | None
    router: Router | None = None
    known: dict[Any, tuple[Outcome, list[Solutions]]] = field(default_factory=dict)

    def of(
        self, router: Router, tasks: Sequence[Task], request: Request, session: Session
    ) -> tuple[Outcome, list[Solutions]]:
        if router is not self.router:
            self.router, self.known = router, {}
        alphas = request.alphas
        key = tasks[0].l1_ratio, alphas if callable(alphas) else alphas.tobytes()
        if key in self.known:
            return self.known[key]
        arguments = tasks, request, Opening(session, 0.2)
        first = self.first.solve(router, *arguments) if self.first else router.solve(*arguments)
        refits: list[Solutions] = []
        if len(first.alphas):
            for task, solutions in zip(tasks, first.solutions, strict=True):
                refits.append(as_solutions(_refits(Inner(router, task, session), solutions)))
                session.report(0.2 + 0.8 * len(refits) / len(tasks))
        self.known[key] = first, refits
        return first, refits


def _refits(inner: Inner, solutions: Solutions) -> Iterator[Point]:
    """One copy of the columns that the path uses, and their Gram matrix, serve every alpha."""
    p, outputs = inner.options.n_features, len(inner.task.target)
    narrow = inner.narrowed(np.bincount(solutions.indices // outputs, minlength=p))
    last, refit = np.empty(0), None
    for first in each_point(solutions, p):
        if refit is None or not np.array_equal(first.used, last):
            last, refit = first.used, _refit(inner, first.coef, narrow)
        yield refit._replace(reason=refit.reason or first.reason)


@dataclass(frozen=True)
class Relaxed:
    gamma: float
    stages: TwoStages

    def check(self, options: Options) -> None:
        refuse("relax", {"l1_ratio=0": options.l1_ratio == 0})
        refuse_l2_methods("relax", options)
        if self.stages.first is not None:
            self.stages.first.check(options)

    def label(self, model: Model) -> Model:
        first = self.stages.first
        return (model if first is None else first.label(model))._replace(relax=self.gamma)

    def solve(
        self, router: Router, tasks: Sequence[Task], request: Request, session: Session
    ) -> Outcome:
        outcome, refits = self.stages.of(router, tasks, request, session)
        if self.gamma == 0 or not refits:
            return outcome._replace(solutions=refits or outcome.solutions)
        p, mixes = router.options.n_features, []
        for task, firsts, seconds in zip(tasks, outcome.solutions, refits, strict=True):
            inner = Inner(router, task, session)
            pairs = zip(each_point(firsts, p), each_point(seconds, p), strict=True)
            mixes.append(as_solutions(_mix(inner, *pair, self.gamma) for pair in pairs))
        return outcome._replace(solutions=mixes)
