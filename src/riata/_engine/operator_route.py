"""The route for a linear operator: gradient steps on all features, with no column copied."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from riata._design.moments import Moments
from riata._engine.base import Request, Task
from riata._engine.problem.problem import Problem
from riata._engine.quadratic.matrix_free import AllFeatures, ProductHessian
from riata._engine.rows import RowRoute
from riata._inputs.session import Session


class OperatorRoute(RowRoute):
    def teams(
        self, tasks: Sequence[Task], request: Request, session: Session
    ) -> list[list[Problem]]:
        pairs = zip(tasks, self._moments(tasks), strict=True)
        return [[self._alone(task, moments, request, session)] for task, moments in pairs]

    def _alone(self, task: Task, moments: Moments, request: Request, session: Session) -> Problem:
        penalty = self.penalty(task)
        design: Any = self.options.data.design
        held = AllFeatures(penalty, moments, design.estimating(), session.runner)
        method = self.method(penalty, held, ProductHessian(held, penalty.outputs))
        return self._problem(task, held, moments, method, *self.settings(task, request))
