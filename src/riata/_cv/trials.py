"""Fits the folds and all rows together, and measures each fold's errors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riata._convergence import check_outcome
from riata._cv.folds import Folds
from riata._cv.predictor import Predictor
from riata._cv.scoring import Scorer
from riata._cv.shortcut import GramErrors
from riata._options import Options
from riata._routes.base import Outcome, Request, Solutions, Task
from riata._routes.router import Router
from riata._session import Session
from riata._types import Floats, Integers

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
        self.routers: dict[range, Router] = {}
        self.fitted: list[tuple[Floats, Solutions]] = []  # for the warning

    def run(
        self, l1_ratio: float, request: Request, part: float, before: Curve | None = None
    ) -> Curve | None:
        """The curve at the requested alphas, or None if `max_features` allows none of them."""
        whole: list[Solutions] = []
        starts = {} if before is None else before.ends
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
            errors += self._score(solved, self._router(batch))
        held_out, training = np.transpose(errors, (1, 2, 0)).copy()
        return Curve(alphas, whole, held_out, training, ends)

    def check(self) -> None:
        """Warn once about all the fits that fell short."""
        alphas, solutions = zip(*self.fitted, strict=True)
        check_outcome(Outcome(np.concatenate(alphas), list(solutions)), self.options)

    def _router(self, batch: range) -> Router:
        """The latest is kept, so other ratios and further alphas reuse its Gram matrices."""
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
        alphas, solutions, *_ = self._router(batch).solve(tasks, request, self.session)
        self._note(alphas, solutions)
        return alphas, {k: solutions[i :: len(members)] for i, k in enumerate(members)}

    def _spread(self, start: Start, outputs: int) -> Floats:
        coef = np.zeros(self.options.n_features * outputs)
        coef[start[0]] = start[1]
        return coef

    def _note(self, alphas: Floats, solutions: list[Solutions]) -> None:
        nothing = np.empty(0)
        for each in solutions:
            self.fitted.append((alphas, each._replace(values=nothing, indices=each.start[:0])))
            if not np.isfinite(each.summaries).all():
                self.check()  # refuses an overflow, before it is scored

    def _score(self, solved: dict[int, list[Solutions]], router: Router) -> list[list[Floats]]:
        """The held-out and training errors of each fold."""
        every = [each for targets in solved.values() for each in targets]
        predictor, scorer = Predictor(self.options.data, every), self.scorer
        shortcut = None
        # Below about half as many rows as features, the rows are quicker than the Gram matrix.
        if scorer.is_deviance and router.has_gram and 2 * self.folds.size >= len(predictor.used):
            pairs = router.gram.statistics.of(self.tasks, self.session.runner)
            shortcut = GramErrors(pairs, predictor)

        def on_rows(k: int, rows: Integers, weights: Floats) -> Floats:
            etas = predictor.linear(solved[k], rows)
            return np.concatenate([scorer.errors(eta, rows, weights) for eta in etas])

        def score(k: int) -> list[Floats]:
            held_out = None
            if shortcut is not None and k not in self.folds.listed:
                held_out = shortcut.held_out(solved[k], self.folds.shares[k])
            if held_out is None:
                rows = self.folds.held_out(k)
                held_out = on_rows(k, rows, self.options.weights[rows])
            if scorer.is_deviance:
                losses = np.add.reduce([each.summary("loss") for each in solved[k]])
                return [held_out, 2 * losses / len(solved[k])]
            weights = self.folds.weighting(k)
            rows = np.flatnonzero(weights)
            return [held_out, on_rows(k, rows, weights[rows])]

        # The user's own function need not be safe in threads.
        if scorer.function is not None:
            return [score(k) for k in solved]
        return list(self.session.runner.map(score, list(solved)))


def _last(solutions: Solutions) -> Start:
    entries = slice(*solutions.start[-2:])
    return solutions.indices[entries].copy(), solutions.values[entries].copy()
