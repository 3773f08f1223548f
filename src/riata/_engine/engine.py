"""The one entry to the engine."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from riata._engine.assembly import Assembler
from riata._engine.measurements import Measurements
from riata._engine.problem.problem import OffCentre
from riata._engine.tasks import WAVE, Grid, Outcome, Plan, Request, Solutions, Task, Workers
from riata._kernels.runner import Runner
from riata._penalties import PenaltySpec


class Enough(Exception):
    """Ends a run whose `until` holds."""


class Engine(NamedTuple):
    """Solves tasks on one X, with one kind of penalty, by whatever plan it is given."""

    measurements: Measurements
    penalty: PenaltySpec
    tol: float
    max_iter: int

    def solve(
        self, plan: Plan, tasks: Sequence[Task], request: Request, workers: Workers
    ) -> Outcome:
        if isinstance(request.alphas, Grid) and len(tasks) > 1:
            largest = self.alpha_max(plan, [task for task in tasks if task.fold == 0], workers)
            request = request._replace(alphas=request.alphas(largest))
        try:
            return self._in_waves(plan, tasks, request, workers)
        except OffCentre:
            self.measurements.apart = True
        return self._in_waves(plan, tasks, request, workers)

    def alpha_max(self, plan: Plan, tasks: Sequence[Task], workers: Workers) -> float:
        assembler, request = self.assembler(plan, workers.runner), Request(np.empty(0))
        return max(assembler.driver([task], request).alpha_max() for task in tasks)

    def assembler(self, plan: Plan, runner: Runner) -> Assembler:
        """It also makes the `BatchSolver`s, for many single fits."""
        return Assembler(*self, plan, runner)

    def _in_waves(
        self, plan: Plan, tasks: Sequence[Task], request: Request, workers: Workers
    ) -> Outcome:
        assembler, alphas = self.assembler(plan, workers.runner), request.alphas
        size = WAVE if request.callback is None else 1
        if plan.method == "dual":  # whose problems share no pass, and each hold many long vectors
            size = min(size, workers.runner.n_threads)
        solutions: list[Solutions] = []

        def report(done: float) -> None:
            workers.report((first + done * len(wave)) / len(tasks))
            if request.until and request.until(Solutions(*running[0].records()[0])):
                raise Enough

        running = []
        for first in range(0, len(tasks), size):
            wave = tasks[first : first + size]
            running.append(assembler.driver(wave, request, report))
            if isinstance(alphas, Grid):
                alphas = alphas(running[0].alpha_max())
            with suppress(Enough):
                running[0].run(alphas)
            # The driver is let go at once, or its cycle with `report` would keep its memory.
            solutions += map(Solutions._make, running.pop().records())
            if request.max_features is not None or request.until:
                alphas = alphas[: min(len(each.summaries) for each in solutions)]
        assert not isinstance(alphas, Grid)
        return Outcome(alphas, [each.head(len(alphas)) for each in solutions])
