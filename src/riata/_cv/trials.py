"""Fits the folds and all rows together, and measures each fold's errors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riata._cv import one_out
from riata._cv.errors import Errors
from riata._cv.folds import Folds
from riata._cv.scoring import Scorer
from riata._engine.base import Outcome, Request, Solutions, Task
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.types import Floats, Integers
from riata._results.convergence import check_summaries, has_overflowed
from riata._solvers.choice import Router
from riata._solvers.forms.form import Form

BATCH = 23  # folds whose weights and solutions are in memory at once: with all rows, three waves

Start = tuple[Integers, Floats]  # the non-zeros of a solution


class Curve(NamedTuple):
    """What is kept of the fits at a run of alphas."""

    alphas: Floats
    whole: list[Solutions]  # on all rows, for each independent target
    held_out: Floats  # alphas x folds
    training: Floats  # alphas x folds, or one column that stands for them all
    ends: dict[int, list[Start]]  # each fold's last solutions; fold -1 is all rows

    def followed_by(self, other: Curve) -> Curve:
        return Curve(
            np.concatenate([self.alphas, other.alphas]),
            [a.followed_by(b) for a, b in zip(self.whole, other.whole, strict=True)],
            np.concatenate([self.held_out, other.held_out]),
            np.concatenate([self.training, other.training]),
            other.ends,
        )


class Stages(Session):
    """A session in which each call of a route is a given part of the progress bar."""

    done = part = 0.0

    def begin(self, part: float) -> None:
        self.done, self.part = self.done + self.part, part

    def report(self, done: float) -> None:
        super().report(min(self.done + done * self.part, 1.0))


class Trials:
    """A fold is a vector of row weights, so folds are tasks of one call, and X is never split."""

    def __init__(
        self, options: Options, tasks: Sequence[Task], folds: Folds, scorer: Scorer, session: Stages
    ) -> None:
        self.options, self.tasks, self.folds = options, tasks, folds
        self.scorer, self.session = scorer, session
        self.alone = Router(options, [options.weights])
        self.routers: dict[range, Router] = {}
        self.fitted: list[tuple[Floats, Floats]] = []  # alphas and summaries, for the warning
        self.unbounded = False
        self.form: Form | None = None  # that is fitted in place of the elastic net

    def run(
        self, l1_ratio: float, request: Request, part: float, before: Curve | None = None
    ) -> Curve | None:
        """The curve at the requested alphas, or None if `max_features` allows none of them."""
        if l1_ratio == 0 and one_out.has_closed_form(self.folds, self.alone):
            return self._without_refits(request, part)
        starts = {} if before is None else before.ends
        whole: list[Solutions] = []
        ends: dict[int, list[Start]] = {}
        errors, n_folds = [], len(self.folds)
        for first in range(0, n_folds, BATCH):
            batch = range(first, min(first + BATCH, n_folds))
            members = [*batch] if first else [-1, *batch]
            self.session.begin(part * len(members) / (n_folds + 1))
            alphas, solved = self._solve(batch, members, l1_ratio, request, starts)
            if len(alphas) == 0:
                return None
            ends |= {k: [_last(each) for each in solved[k]] for k in members}
            if not first:
                whole, request = solved.pop(-1), Request(alphas)
            errors.append(self._errors(solved, batch).of_all())
        held_out, training = np.concatenate(errors, axis=2)
        return Curve(alphas, whole, held_out, training, ends)

    def _without_refits(self, request: Request, part: float) -> Curve | None:
        """Ridge's leave-one-out. The fit on all rows stands for each fold's training error."""
        self.session.begin(part)
        alphas, solved = self._solve(range(0), [-1], 0.0, request, {})
        if len(alphas) == 0:
            return None
        rows = self.folds.rows
        eta = one_out.residuals(self.alone, self.tasks, alphas, rows, self.session)
        np.subtract(np.vstack([task.target for task in self.tasks]).T[rows, None], eta, out=eta)
        held_out = self.scorer.singly(eta, rows, self.options.weights[rows]).T
        training = self._errors(solved, range(0)).training(-1)[:, None]
        return Curve(alphas, solved[-1], held_out, training, {})

    def check(self) -> None:
        """Warn once about all the fits that fell short."""
        alphas, summaries = map(np.concatenate, zip(*self.fitted, strict=True))
        check_summaries(summaries, alphas, self.options, unbounded=self.unbounded)

    @property
    def latest(self) -> Router:
        """The router that has measured X."""
        return next(iter(self.routers.values()), self.alone)

    def _router(self, batch: range) -> Router:
        """The latest is kept, so other ratios and further alphas reuse its Gram matrices."""
        if not batch:
            return self.alone
        if batch not in self.routers:
            weightings = [self.options.weights, *map(self.folds.weighting, batch)]
            self.routers = {batch: Router(self.options, weightings)}
        return self.routers[batch]

    def _solve(
        self,
        batch: range,
        members: list[int],
        l1_ratio: float,
        request: Request,
        starts: dict[int, list[Start]],
    ) -> tuple[Floats, dict[int, list[Solutions]]]:
        # A target's folds are neighbours, since tasks that share a sweep should share features.
        tasks = [
            task._replace(
                l1_ratio=l1_ratio,
                fold=0 if k < 0 else 1 + k - batch.start,
                coef_init=self._spread(starts[k][t], len(task.target)) if starts else None,
            )
            for t, task in enumerate(self.tasks)
            for k in members
        ]
        solve = Router.solve if self.form is None else self.form.solve
        outcome = solve(self._router(batch), tasks, request, self.session)
        self._note(outcome)
        solved = {k: outcome.solutions[i :: len(members)] for i, k in enumerate(members)}
        return outcome.alphas, solved

    def _errors(self, solved: dict[int, list[Solutions]], batch: range) -> Errors:
        router, runner = self._router(batch), self.session.runner
        return Errors(solved, self.tasks, self.folds, self.scorer, router, runner)

    def _spread(self, start: Start, outputs: int) -> Floats:
        coef = np.zeros(self.options.n_features * outputs)
        coef[start[0]] = start[1]
        return coef.reshape(-1, outputs)

    def _note(self, outcome: Outcome) -> None:
        self.unbounded |= outcome.unbounded
        summaries = np.concatenate([each.summaries for each in outcome.solutions])
        self.fitted.append((np.tile(outcome.alphas, len(outcome.solutions)), summaries))
        if has_overflowed(summaries):
            self.check()  # refuses an overflow, before it is scored


def _last(solutions: Solutions) -> Start:
    entries = slice(*solutions.start[-2:])
    return solutions.indices[entries].copy(), solutions.values[entries].copy()
