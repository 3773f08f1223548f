"""The route for few features: one pass makes X' S X, and the fit never looks at a row again."""

from __future__ import annotations

from collections.abc import Sequence

from riata._design.statistics import Gram, Statistics, Target, statistics_for
from riata._engine.base import EngineRoute, Request, Task
from riata._engine.problem.least_squares import NormalEquations
from riata._engine.problem.problem import Problem
from riata._engine.quadratic.gram import GramHessian, SparseGramHessian
from riata._engine.quadratic.working_set import WorkingSet
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.types import Floats


class GramRoute(EngineRoute):
    def __init__(self, options: Options, weightings: Sequence[Floats]) -> None:
        super().__init__(options, weightings)
        self.statistics: Statistics = statistics_for(options, weightings)

    def teams(
        self, tasks: Sequence[Task], request: Request, session: Session
    ) -> list[list[Problem]]:
        pairs = self.statistics.of(tasks, session.runner)
        return [
            [self._problem(task, *pair, request, session)]
            for task, pair in zip(tasks, pairs, strict=True)
        ]

    def _problem(
        self, task: Task, gram: Gram, target: Target, request: Request, session: Session
    ) -> Problem:
        penalty = self.penalty(task, gram.deviations)
        held = WorkingSet(penalty, None, session.runner)
        hessian = (
            GramHessian(penalty.outputs, gram.matrix)
            if gram.uncentred is None
            else SparseGramHessian(penalty.outputs, gram.matrix, gram.uncentred)
        )
        method = self.method(penalty, held, None, hessian)
        problem = NormalEquations(held, None, method, *self.settings(task, request))
        problem.aim(*target, gram.means)
        return problem
