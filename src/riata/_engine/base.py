"""What a route is given and what it returns, and the parts that the engine's routes share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from riata._engine.methods.blocks import BlockDescent
from riata._engine.methods.descent import Descent
from riata._engine.methods.fista import Fista, Ista
from riata._engine.path.driver import Driver
from riata._engine.path.search import Search
from riata._engine.problem.problem import Problem
from riata._engine.quadratic.quadratic import Subproblem
from riata._engine.quadratic.working_set import WorkingSet
from riata._engine.record import SUMMARY
from riata._families.family import Loss
from riata._inputs.grid import Grid
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.types import Callback, Floats, Integers
from riata._penalties.concave import ConcaveDescent, ConcaveTerms
from riata._penalties.groups import GroupPenalty, GroupTerms
from riata._penalties.penalty import Penalty
from riata._penalties.restricted import Terms

WAVE = 8  # problems in memory at once, which is as many as share one pass over X
GRADIENT_METHODS = {"fista": Fista, "ista": Ista}


class Task(NamedTuple):
    """One independent problem."""

    target: Floats  # outputs x rows
    l1_ratio: float
    fold: int = 0  # which of the route's weightings it uses
    coef_init: Floats | None = None  # features x outputs
    offset: Floats | None = None  # outputs x rows
    loss: Loss | None = None  # None is the squared loss, whose offset is already in the target


class Request(NamedTuple):
    """What is wanted of every task."""

    alphas: Floats | Grid  # decreasing
    callback: Callback | None = None
    max_features: int | None = None  # for the tasks of fold 0; the others end with them
    wants_df: bool = False
    # Sees a lone task's path grow, and may end it, or lower the alphas that are not yet begun.
    until: Callable[[Solutions], bool] | None = None


class Enough(Exception):
    """Ends a run of the engine whose `until` holds."""


class Solutions(NamedTuple):
    """One task's answers, as unsorted CSR rows whose index is feature * outputs + output."""

    values: Floats
    indices: Integers
    start: Integers
    intercepts: Floats  # alphas * outputs
    summaries: Floats  # alphas x SUMMARY

    def summary(self, name: str) -> Floats:
        return self.summaries[:, SUMMARY.index(name)]

    def head(self, count: int) -> Solutions:
        """Of the first `count` alphas."""
        if count == len(self.summaries):
            return self
        end, outputs = self.start[count], len(self.intercepts) // len(self.summaries)
        return Solutions(
            self.values[:end],
            self.indices[:end],
            self.start[: count + 1],
            self.intercepts[: count * outputs],
            self.summaries[:count],
        )

    def followed_by(self, other: Solutions) -> Solutions:
        other = other._replace(start=other.start[1:] + self.start[-1])
        return Solutions._make(np.concatenate(pair) for pair in zip(self, other, strict=True))


class Outcome(NamedTuple):
    alphas: Floats  # those that were solved, for every task
    solutions: list[Solutions]
    stopped: bool = False  # by the callback
    unbounded: bool = False  # some problem has no minimiser


class EngineRoute:
    """Runs tasks on one X in waves. Subclasses say how a wave's problems are built and teamed.

    `weightings` are row weights that sum to 1, one per fold. The first is `options.weights`.
    """

    def __init__(self, options: Options, weightings: Sequence[Floats]) -> None:
        self.options, self.weightings = options, weightings

    def teams(
        self, tasks: Sequence[Task], request: Request, session: Session
    ) -> list[list[Problem]]:
        """The problems of `tasks`, in order, in lists that share a working set."""
        raise NotImplementedError

    def solve(self, tasks: Sequence[Task], request: Request, session: Session) -> Outcome:
        alphas, stopped, unbounded = request.alphas, False, False
        if isinstance(alphas, Grid) and len(tasks) > 1:
            alphas = alphas(self.alpha_max([task for task in tasks if task.fold == 0], session))
        size = WAVE if request.callback is None else 1
        solutions: list[Solutions] = []
        for first in range(0, len(tasks), size):
            wave = tasks[first : first + size]
            teams = self.teams(wave, request, session)

            def report(done: float, first: int = first, teams: Any = teams) -> None:
                session.report((first + done * sum(map(len, teams))) / len(tasks))
                if request.until and request.until(Solutions(*teams[0][0].record.arrays())):
                    raise Enough

            searches = [Search(team, request.callback) for team in teams]
            driver = Driver(searches, session.runner, report)
            if isinstance(alphas, Grid):
                alphas = alphas(driver.alpha_max())
            with suppress(Enough):
                driver.run(alphas)
            solutions += [Solutions(*each.record.arrays()) for team in teams for each in team]
            stopped |= searches[0].stopped
            unbounded |= any(each.unbounded for team in teams for each in team)
            if request.max_features is not None or request.until:
                alphas = alphas[: min(len(each.summaries) for each in solutions)]
        assert not isinstance(alphas, Grid)
        return Outcome(alphas, [each.head(len(alphas)) for each in solutions], stopped, unbounded)

    def alpha_max(self, tasks: Sequence[Task], session: Session) -> float:
        request = Request(np.empty(0))
        searches = (Search(self.teams([task], request, session)[0]) for task in tasks)
        return max(Driver([search], session.runner).alpha_max() for search in searches)

    def penalty(self, task: Task, scale: Floats | None = None) -> Penalty:
        options = self.options
        arguments = (
            options.n_features,
            task.l1_ratio,
            options.factor,
            options.lower,
            options.upper,
            scale,
            options.standardize,
            len(task.target),
        )
        if options.groups is None or task.l1_ratio == 0:
            return Penalty(*arguments)
        return GroupPenalty(options.groups, *arguments)

    def method(self, penalty: Penalty, held: WorkingSet, *hessians: Any) -> Subproblem:
        if self.options.concave is not None:
            return ConcaveDescent(ConcaveTerms(penalty, *self.options.concave), held, *hessians)
        grouped = isinstance(penalty, GroupPenalty)
        usual = Fista if self.options.data.is_operator else BlockDescent if grouped else Descent
        kind = GRADIENT_METHODS.get(self.options.solver, usual)
        return kind(GroupTerms(penalty) if grouped else Terms(penalty), held, *hessians)

    def settings(self, task: Task, request: Request) -> tuple[Any, ...]:
        """The arguments of a `Problem` that come after its parts."""
        options, whole = self.options, task.fold == 0
        return (
            options.tol,
            options.max_iter,
            isinstance(request.alphas, Grid) or len(request.alphas) > 1,
            task.coef_init,
            request.max_features if whole else None,
            request.wants_df and whole,
        )
