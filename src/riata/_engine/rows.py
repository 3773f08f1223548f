"""The general route: working sets, with scans of X to check them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from riata._design.moments import Moments
from riata._engine.base import EngineRoute, Outcome, Request, Task
from riata._engine.path.team import LARGEST_TEAM
from riata._engine.problem.glm import Glm
from riata._engine.problem.least_squares import LeastSquares
from riata._engine.problem.predictor import Predictor
from riata._engine.problem.problem import OffCentre, Problem
from riata._engine.quadratic.hessian import ColumnHessian
from riata._engine.quadratic.working_set import WorkingSet
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.types import Floats


class RowRoute(EngineRoute):
    def __init__(self, options: Options, weightings: Sequence[Floats]) -> None:
        super().__init__(options, weightings)
        self.limit: int | None = None  # on a working set, past which `Crowded` is raised
        self.apart = False  # each fold has its own moments and columns
        self.moments: dict[int, Moments] = {}

    def solve(self, tasks: Sequence[Task], request: Request, session: Session) -> Outcome:
        try:
            return super().solve(tasks, request, session)
        except OffCentre:
            self.apart = True
        return super().solve(tasks, request, session)

    def teams(
        self, tasks: Sequence[Task], request: Request, session: Session
    ) -> list[list[Problem]]:
        # Sparse problems share sweeps. Dense ones would only share each other's useless features,
        # which is worth it only where each gather is dear.
        data = self.options.data
        shares = (
            data.design.sparse or data.mapped is not None or not data.is_stored
        ) and not self.apart
        n_teams = -(-len(tasks) // LARGEST_TEAM) if shares else len(tasks)
        ends = [len(tasks) * k // n_teams for k in range(n_teams + 1)]
        moments = self._moments(tasks)
        return [self._team(tasks[a:b], moments[a:b], request, session) for a, b in pairwise(ends)]

    def _team(
        self, tasks: Sequence[Task], moments: list[Moments], request: Request, session: Session
    ) -> list[Problem]:
        penalties = [self.penalty(task) for task in tasks]
        held = WorkingSet(penalties[0], moments[0], session.runner, self.limit)
        team: list[Problem] = []
        for task, penalty, own in zip(tasks, penalties, moments, strict=True):
            method = self.method(penalty, held, ColumnHessian(held, penalty.outputs))
            team.append(self._problem(task, held, own, method, *self.settings(task, request)))
        return team

    def _problem(self, task: Task, held: WorkingSet, *arguments: Any) -> Problem:
        weights = self.weightings[task.fold]
        if task.loss is None:
            squared = LeastSquares(held, *arguments)
            squared.aim(task.target, weights)
            return squared
        other = Glm(held, *arguments)
        other.aim(Predictor(task.loss, held, task.target, weights, task.offset))
        return other

    def _moments(self, tasks: Sequence[Task]) -> list[Moments]:
        """For each task. Those of all rows serve a fold too, unless it standardises by its own."""
        folds = [task.fold if self.options.standardize or self.apart else 0 for task in tasks]
        moments = {fold: self._moments_of(fold) for fold in set(folds)}
        return [moments[fold] for fold in folds]

    def _moments_of(self, fold: int) -> Moments:
        """Another call's serve only once they are measured: its thread may be writing them."""
        moments, options = self.moments.get(fold), self.options
        if moments is None or not moments.measured:
            moments = Moments(options.data.streamed, self.weightings[fold], options.fit_intercept)
            self.moments[fold] = moments
        return moments
