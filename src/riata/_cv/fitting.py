"""Fits many folds at once, for `cross_validate` and for the estimators that tune themselves."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from riata._engine.tasks import Request, Solutions, Task
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.types import Floats, Integers
from riata._results.convergence import check_summaries, has_overflowed
from riata._solvers.choice import Router
from riata._solvers.forms.form import Form

BATCH = 23  # folds whose weights and solutions are in memory at once: with all rows, three waves

Start = tuple[Integers, Floats]  # the non-zeros of a solution
Weighting = Callable[[int], Floats]  # a fold's row weights, which sum to 1


def last_solution(solutions: Solutions) -> Start:
    entries = slice(*solutions.start[-2:])
    return solutions.indices[entries].copy(), solutions.values[entries].copy()


class Stages(Session):
    """A session in which each call of a route is a given part of the progress bar."""

    done = part = 0.0

    def begin(self, part: float) -> None:
        self.done, self.part = self.done + self.part, part

    def advance(self, part: float) -> None:
        """Count a part that was done without reports."""
        self.done += part
        self.report(0.0)

    def report(self, done: float) -> None:
        super().report(min(self.done + done * self.part, 1.0))


class FoldFitter:
    """A fold is a vector of row weights, so folds are tasks of one call, and X is never split.

    Fold -1 is all rows.
    """

    def __init__(
        self, options: Options, tasks: Sequence[Task], weighting: Weighting, n_fits: int
    ) -> None:
        self.options, self.tasks, self.weighting = options, tasks, weighting
        self.session = Stages(options, len(tasks) * n_fits)  # which the caller enters
        self.alone = Router(options, [options.weights])
        self.routers: dict[range, Router] = {}
        self.fitted: list[tuple[Floats, Floats]] = []  # alphas and summaries, for the warning
        self.form: Form | None = None  # that is fitted in place of the elastic net

    def check(self) -> None:
        """Warn once about all the fits that fell short."""
        alphas, summaries = map(np.concatenate, zip(*self.fitted, strict=True))
        check_summaries(summaries, alphas, self.options)

    @property
    def latest(self) -> Router:
        """The router that has measured X."""
        return next(iter(self.routers.values()), self.alone)

    def router(self, batch: range) -> Router:
        """The latest batch's is kept, so other ratios and alphas reuse its Gram matrices."""
        if not batch:
            return self.alone
        if batch not in self.routers:
            weightings = [self.options.weights, *map(self.weighting, batch)]
            self.routers = {batch: Router(self.options, weightings)}
        return self.routers[batch]

    def solve(
        self,
        batch: range,
        members: list[int],
        l1_ratio: float,
        request: Request,
        starts: dict[int, list[Start]],
    ) -> tuple[Floats, dict[int, list[Solutions]]]:
        """The alphas that were solved, and the solutions of these `members` of the batch."""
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
        outcome = solve(self.router(batch), tasks, request, self.session)
        if self.options.family.compares_rows:  # whose intercepts only centre the columns
            for each in outcome.solutions:
                each.intercepts[:] = 0
        summaries = np.concatenate([each.summaries for each in outcome.solutions])
        self.fitted.append((np.tile(outcome.alphas, len(tasks)), summaries))
        if has_overflowed(summaries):
            self.check()  # refuses an overflow, before it is scored
        solved = {k: outcome.solutions[i :: len(members)] for i, k in enumerate(members)}
        return outcome.alphas, solved

    def _spread(self, start: Start, outputs: int) -> Floats:
        coef = np.zeros(self.options.n_features * outputs)
        coef[start[0]] = start[1]
        return coef.reshape(-1, outputs)
