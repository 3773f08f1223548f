"""The relaxed lasso: the penalty chooses the features, and a second fit undoes its shrinkage."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from riata._api.solver import _prepared
from riata._engine.base import Outcome, Request, Solutions, Task
from riata._inputs.arrays import number
from riata._inputs.options import Options, refuse
from riata._inputs.response import read_response
from riata._inputs.session import Session
from riata._kernels.types import Floats, Matrix
from riata._results.assembly import translated
from riata._results.fits import Fit
from riata._results.prediction import Model
from riata._solvers.choice import Router
from riata._solvers.forms.form import UNPENALISED, Form, Opening, finish, refuse_keywords
from riata._solvers.forms.inner import Inner
from riata._solvers.forms.point import Point, as_solutions, each_point

DEFAULT_GAMMAS = (1.0, 0.75, 0.5, 0.25, 0.0)


def relax(fit: Fit, X: Matrix, y: Any, *, gamma: float = 0.0, **options: Any) -> Fit:
    """`gamma * fit + (1 - gamma) *` the unpenalised fit on `fit`'s support.

    `objective` is the mean loss of that mix. `dual_gap` and `converged` are the unpenalised fit's.

    Args:
        gamma: From 0 (no shrinkage is left) to 1 (the coefficients of `fit`).
        **options: See `Solver`. The loss, `huber_delta`, `fit_intercept`, `standardize` and
            `multi_task` default to the fit's. If it had `sample_weight`, `offset` or `bounds`, they
            must be passed again; None refits without the weights or the bounds.
    """
    if not isinstance(fit, Fit):
        raise TypeError(f"fit must be a riata.Fit, not {type(fit).__name__}")
    gamma, model = number(gamma, "gamma", 0, 1), fit.model
    refuse_keywords("relax", options, "l1_ratio", "penalty_factor", "feature_groups")
    solver, y = _prepared(X, y, _with_kept(fit, options), UNPENALISED)
    checked, response = solver._options, read_response(y, solver._options)
    _check_match(fit, checked, response.classes)
    tasks, outputs = solver._tasks(response), len(response.parts[0].target)
    if np.size(fit.intercept) != len(tasks) * outputs:
        raise ValueError(f"y gives {len(tasks) * outputs} outputs, unlike the fit")
    if checked.data.origin is not None:
        fit = translated(fit, -checked.data.origin)
    coefs = fit.coef.reshape(len(tasks), outputs, -1).swapaxes(1, 2)
    levels = np.reshape(fit.intercept, (len(tasks), outputs))
    solutions, unbounded = [], False
    with Session(checked, len(tasks)) as session:
        for task, coef, level in zip(tasks, coefs, levels, strict=True):
            inner = Inner(solver._router, task, session)
            refit = _refit(inner, np.ascontiguousarray(coef))
            first = refit._replace(coef=coef, intercepts=level)
            solutions.append(as_solutions([_mix(inner, first, refit, gamma)]))
            unbounded |= inner.unbounded
            session.report(len(solutions) / len(tasks))
    outcome = Outcome(np.array([fit.alpha]), solutions, unbounded=unbounded)
    model = solver._model(response)._replace(l1_ratio=fit.l1_ratio, penalty=model.penalty)
    return finish(outcome, checked, model._replace(relax=gamma), response)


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
    kept["standardize"] = model.scales is not None
    if options.get("loss", fit.loss) == "huber" and options.get("huber_delta") is None:
        return kept | options | {"huber_delta": fit.huber_delta}
    return kept | options


def _check_match(fit: Fit, options: Options, classes: Any) -> None:
    fit.model.read(options.data)
    if options.loss != fit.loss:
        raise ValueError(f"loss={options.loss!r} differs from the fit's, {fit.loss!r}")
    if classes is not None and not np.array_equal(classes, fit.classes):
        raise ValueError("y has other classes than the fit")
    if fit.model.needs_offset and options.offset is None:
        raise ValueError("the fit had an offset or exposure, so relax needs one too")


def _refit(inner: Inner, coef: Floats) -> Point:
    """Classes that are not tied by `multi_task` are refitted on the union of their supports."""
    used = np.asarray(coef.any(axis=1))
    narrow = inner.narrowed(used)
    if narrow is None:
        point = inner.solve(0.0, factor=np.where(used, 1.0, np.inf), start=coef)
    else:
        held = np.where(used[narrow.features], 1.0, np.inf)
        point = narrow.widen(narrow.solve(0.0, factor=held, start=coef[narrow.features]))
    return point._replace(df=int(np.count_nonzero(point.coef)))


def _mix(inner: Inner, first: Point, refit: Point, gamma: float) -> Point:
    if gamma == 0:
        return refit
    mix = refit._replace(coef=first.coef, intercepts=first.intercepts).towards(refit, 1 - gamma)
    loss, df = inner.loss(mix.coef, mix.intercepts), refit.df + gamma * (first.df - refit.df)
    return mix._replace(objective=loss, loss=loss, df=df)


def read_relax(relax: Any, first_stage: Form | None) -> list[Form]:
    """A form for each gamma that `cross_validate` is to try."""
    if isinstance(relax, bool | np.bool_):
        relax = DEFAULT_GAMMAS
    is_list = isinstance(relax, Iterable) and getattr(relax, "ndim", 1) > 0
    gammas = [number(each, "relax", 0, 1) for each in (relax if is_list else [relax])]
    if not gammas:
        raise ValueError("relax must be True, a number, or a list of one or more")
    stages = TwoStages(first_stage)
    return [Relaxed(gamma, stages) for gamma in dict.fromkeys(gammas)]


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
        if key not in self.known:
            self.known[key] = self._solve(router, tasks, request, session)
        return self.known[key]

    def _solve(
        self, router: Router, tasks: Sequence[Task], request: Request, session: Session
    ) -> tuple[Outcome, list[Solutions]]:
        arguments = tasks, request, Opening(session, 0.2)
        first = self.first.solve(router, *arguments) if self.first else router.solve(*arguments)
        refits: list[Solutions] = []
        if len(first.alphas) == 0:
            return first, refits
        for task, solutions in zip(tasks, first.solutions, strict=True):
            inner = Inner(router, task, session)
            refits.append(as_solutions(_refits(inner, solutions)))
            first = first._replace(unbounded=first.unbounded or inner.unbounded)
            session.report(0.2 + 0.8 * len(refits) / len(tasks))
        return first, refits


def _refits(inner: Inner, solutions: Solutions) -> Iterator[Point]:
    """One copy of the columns that the path uses, and their Gram matrix, serve every alpha."""
    p, outputs = inner.options.n_features, len(inner.task.target)
    narrow = inner.narrowed(np.bincount(solutions.indices // outputs, minlength=p))
    last, refit = np.empty(0), None
    for first in each_point(solutions, p):
        if refit is None or not np.array_equal(first.used, last):
            last = first.used
            if narrow is None:
                refit = _refit(inner, first.coef)
            else:
                refit = narrow.widen(_refit(narrow, narrow.narrow(first).coef))
        yield refit._replace(complete=refit.complete and first.complete)


@dataclass(frozen=True)
class Relaxed:
    gamma: float
    stages: TwoStages

    def check(self, options: Options) -> None:
        refuse("relax", {"l1_ratio=0": options.l1_ratio == 0})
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
