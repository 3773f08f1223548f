"""The route for many least-squares fits on one matrix, which builds no object for each."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from riata._design.statistics import DenseStatistics
from riata._engine.base import EngineRoute, Request, Task
from riata._engine.gram_route import GramRoute
from riata._engine.problem.least_squares import NormalEquations
from riata._engine.problem.problem import Problem
from riata._engine.quadratic.gram import GramHessian
from riata._engine.quadratic.working_set import WorkingSet
from riata._engine.record import SUMMARY
from riata._engine.repeater import DenseRepeater, Repeater
from riata._inputs.session import Session
from riata._kernels.runner import Runner
from riata._kernels.types import Floats

SHARE = 512  # the targets of one job
JOBS_PER_REPORT = 8  # for each thread
ONE_ALPHA = Request(np.ones(1))
NO_TARGET = np.empty((1, 0))

Source = Callable[[Runner], Repeater]


class Fits(NamedTuple):
    """Each array has a row for each target."""

    coefs: Floats
    intercepts: Floats
    summaries: Floats


class Repeats:
    """Keeps the repeaters that `source` makes, one for each thread that calls at once."""

    def __init__(self, source: Source, n_features: int) -> None:
        self.source, self.n_features = source, n_features
        self.idle: list[Repeater] = []

    def solve(
        self,
        alpha: float,
        targets: Floats,
        squares: Floats | None,
        starts: Floats | None,
        session: Session,
    ) -> Fits:
        """The arrays are those of `Repeater.solve`."""
        count = len(targets)
        fits = Fits(
            np.empty((count, self.n_features)), np.empty(count), np.empty((count, len(SUMMARY)))
        )
        arrays = targets, squares, starts, *fits
        if count > 1:
            self._in_shares(alpha, arrays, count, session)
            return fits
        try:
            repeater = self.idle.pop()
        except IndexError:
            repeater = self.source(Runner())
        repeater.solve(alpha, *arrays)
        self.idle.append(repeater)  # but not after an error, which may leave it half grown
        session.report(1.0)
        return fits

    def _in_shares(
        self, alpha: float, arrays: tuple[Floats | None, ...], count: int, session: Session
    ) -> None:
        runner, size = session.runner, SHARE if count > 4 * SHARE else SHARE // 8

        def solve_share(first: int) -> None:
            share: Any = [None if each is None else each[first : first + size] for each in arrays]
            self.source(runner).solve(alpha, *share)

        firsts, step = range(0, count, size), JOBS_PER_REPORT * runner.n_threads
        for done in range(0, len(firsts), step):
            runner.map(solve_share, firsts[done : done + step])
            session.report(min((done + step) / len(firsts), 1.0))


def gram_problem(route: EngineRoute, deviations: Floats | None, runner: Runner) -> Problem:
    """For a `GramRepeater`, which gives it its entries and targets."""
    task = Task(NO_TARGET, route.options.l1_ratio)
    penalty = route.penalty(task, deviations)
    held = WorkingSet(penalty, None, runner)
    method = route.method(penalty, held, None, GramHessian(1))
    return NormalEquations(held, None, method, *route.settings(task, ONE_ALPHA))


def dense_source(route: GramRoute, runner: Runner) -> Source:
    """Makes the Gram matrix now, unless the route has it."""
    statistics, centred = route.statistics, route.options.fit_intercept
    gram = statistics.whole(runner)
    assert isinstance(statistics, DenseStatistics)

    def source(runner: Runner) -> Repeater:
        problem = gram_problem(route, gram.deviations, runner)
        return DenseRepeater(problem, gram.matrix, gram.means, statistics.source, centred)

    return source
