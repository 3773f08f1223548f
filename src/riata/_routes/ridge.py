"""The route for ridge and least squares: a decomposition if one is affordable, else products."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from riata._core.problem import gap_target
from riata._core.record import SUMMARY
from riata._core.runner import Runner
from riata._grid import Grid
from riata._options import Options
from riata._ridge.leave_one_out import residuals
from riata._ridge.methods import Method, Methods
from riata._ridge.standard import Targets, squares
from riata._routes.base import Outcome, Request, Solutions, Task
from riata._routes.statistics import Statistics
from riata._session import Session
from riata._types import Floats, Integers


class RidgeRoute:
    """Takes every task's l1_ratio as 0, which is also right for any other at alpha = 0."""

    def __init__(
        self, options: Options, weightings: Sequence[Floats], statistics: Callable[[], Statistics]
    ) -> None:
        self.options = options
        self.methods = Methods(options, weightings, statistics)

    def solve(self, tasks: Sequence[Task], request: Request, session: Session) -> Outcome:
        alphas, runner = request.alphas, session.runner
        assert not isinstance(alphas, Grid)
        self.methods.plan(len(alphas), runner)
        scores = self.methods.scores(tasks, runner)
        folds: dict[int, list[int]] = defaultdict(list)
        for position, task in enumerate(tasks):
            folds[task.fold].append(position)
        solved: dict[int, Solutions] = {}

        @np.errstate(over="ignore", invalid="ignore")  # `check_outcome` refuses what overflows
        def solve_fold(fold: int) -> None:
            own = folds[fold]
            known = None if scores is None else np.concatenate([scores[k] for k in own])
            y = np.concatenate([tasks[k].target for k in own])
            targets = Targets(self.methods.form(fold, runner), y, known)
            targets.is_warm = tasks[own[0]].coef_init is not None
            wants_df = request.wants_df and fold == 0

            def work(method: Method) -> list[Solutions]:
                return self._solutions(method, targets, len(own), alphas, wants_df, runner)

            solved.update(zip(own, self.methods.run(fold, targets, work, runner), strict=True))

        for first in range(0, len(folds), runner.n_threads):
            runner.map(solve_fold, list(folds)[first : first + runner.n_threads])
            session.report(len(solved) / len(tasks))
        count = len(alphas)
        for position in folds[0] if request.max_features is not None else []:
            supports = np.diff(solved[position].start) // len(tasks[position].target)
            count = int(np.append(supports[:count] > request.max_features, True).argmax())
        return Outcome(alphas[:count], [solved[k].head(count) for k in range(len(tasks))])

    def leave_one_out(self, tasks: Sequence[Task], alphas: Floats, session: Session) -> Floats:
        """y less its prediction from the other rows, as alphas x targets x rows.

        The other rows keep their weights, so alpha times the total weight is held fixed.
        """
        methods, runner, order = self.methods, session.runner, np.argsort(-alphas)
        methods.plan(None, runner)
        scores = methods.scores(tasks, runner)
        form, y = methods.form(0, runner), np.concatenate([task.target for task in tasks])
        targets = Targets(form, y, None if scores is None else np.concatenate(scores))

        def work(method: Method) -> Floats:
            return residuals(method, y, targets, alphas[order], runner)

        out = methods.run(0, targets, work, runner)
        return out if (np.diff(order) > 0).all() else out[np.argsort(order)]

    def _solutions(
        self,
        method: Method,
        targets: Targets,
        n_tasks: int,
        alphas: Floats,
        wants_df: bool,
        runner: Runner,
    ) -> list[Solutions]:
        form, tol = method.form, self.options.tol
        df = method.df(alphas, runner) + len(form.free_basis) if wants_df else np.zeros(len(alphas))
        answer = method.solve(targets, alphas, runner)

        def by_task(*parts: Any) -> Floats:
            """parts x alphas x tasks x outputs."""
            table = np.empty((len(parts), *answer.loss.shape))
            for k, part in enumerate(parts):
                table[k] = part
            return table.reshape(len(parts), len(alphas), n_tasks, -1)

        penalty = squares(np.sqrt(alphas / 2)[:, None, None] * answer.u)
        sums = by_task(answer.loss, penalty, answer.gap, answer.rounding, targets.null, df[:, None])
        loss, penalty, gap, rounding, null, df = sums.sum(axis=-1)
        n_iter, unsettled = by_task(answer.n_iter, np.logical_not(answer.settled)).max(axis=-1)
        gap = np.minimum(gap, loss + penalty) + rounding
        converged = gap <= gap_target(tol, null, 0, rounding)
        fields = {
            "objective": loss + penalty,
            "loss": loss,
            "gap": gap,
            "null_objective": null,
            "df": df,
            "n_iter": n_iter,
            "converged": converged,
            "complete": converged & (unsettled == 0),
        }
        summaries = np.array([fields[name] for name in SUMMARY]).transpose(1, 2, 0)
        coefs = form.coefficients(answer.u, targets.centred)
        intercepts = (targets.means - coefs @ form.means).reshape(len(alphas), n_tasks, -1)
        coefs = coefs.reshape(len(alphas), n_tasks, -1, len(form.scale))
        return [
            Solutions(*_sparse_rows(coefs[:, k]), intercepts[:, k].ravel(), summaries[:, k])
            for k in range(n_tasks)
        ]


def _sparse_rows(coefs: Floats) -> tuple[Floats, Integers, Integers]:
    """From alphas x outputs x features."""
    rows = coefs.swapaxes(1, 2).reshape(len(coefs), -1)
    flat, ends = rows.ravel(), np.arange(0, rows.size + 1, rows.shape[1])
    (used,) = (flat != 0).nonzero()
    start = used.searchsorted(ends)
    return flat[used], used - ends[:-1].repeat(start[1:] - start[:-1]), start
