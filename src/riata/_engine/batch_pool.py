"""Many least-squares fits on one matrix, with no object built for each."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from riata._engine.batch_solver import BatchSolver
from riata._engine.tasks import SUMMARY, Fits, Workers
from riata._kernels.runner import Runner
from riata._kernels.types import Floats

SHARE = 512  # the targets of one job
JOBS_PER_REPORT = 8  # for each thread


class BatchPool:
    """Keeps the solvers that `source` makes, one for each thread that calls at once."""

    def __init__(self, source: Callable[[Runner], BatchSolver], n_features: int) -> None:
        self.source, self.n_features = source, n_features
        self.idle: list[BatchSolver] = []

    def solve(
        self,
        alpha: float,
        targets: Floats,
        squares: Floats | None,
        starts: Floats | None,
        workers: Workers,
        factors: Floats | None = None,
    ) -> Fits:
        """The arrays are those of `BatchSolver.solve`."""
        count = len(targets)
        fits = Fits(
            np.empty((count, self.n_features)), np.empty(count), np.empty((count, len(SUMMARY)))
        )
        arrays = targets, squares, starts, factors, *fits
        if count > 1:
            self._in_shares(alpha, arrays, count, workers)
            return fits
        try:
            solver = self.idle.pop()
        except IndexError:
            solver = self.source(Runner())
        solver.solve(alpha, *arrays)
        self.idle.append(solver)  # but not after an error, which may leave it half grown
        workers.report(1.0)
        return fits

    def _in_shares(
        self, alpha: float, arrays: tuple[Floats | None, ...], count: int, workers: Workers
    ) -> None:
        runner, size = workers.runner, SHARE if count > 4 * SHARE else SHARE // 8

        def solve_share(first: int) -> None:
            share: Any = [None if each is None else each[first : first + size] for each in arrays]
            self.source(runner).solve(alpha, *share)

        firsts, step = range(0, count, size), JOBS_PER_REPORT * runner.n_threads
        for done in range(0, len(firsts), step):
            runner.map(solve_share, firsts[done : done + step])
            workers.report(min((done + step) / len(firsts), 1.0))
