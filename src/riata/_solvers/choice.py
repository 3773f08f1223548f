"""The one place that chooses a method: from sizes and counted work, or as `solver=` asks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from riata._engine import BatchPool, BatchSolver, Crowded, Engine, Measurements
from riata._engine.tasks import (
    CALLBACK,
    REASON,
    ROUNDING,
    STALLED,
    WAVE,
    Grid,
    Outcome,
    Plan,
    Request,
    Task,
)
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers import costs
from riata._solvers.ridge.route import RidgeRoute

T = TypeVar("T")

RIDGE_METHODS = ("cholesky", "svd", "cg")
LARGEST_FREE_COPY = 2**26  # entries in the unpenalised columns, which ridge holds in full


class Router:
    """Sends tasks to the engine or to ridge's linear algebra, and keeps what they learn about X.

    `weightings` are row weights that sum to 1, one for each fold. The first is `options.weights`.
    """

    def __init__(
        self,
        options: Options,
        weightings: Sequence[Floats],
        measurements: Measurements | None = None,
        concave: Any = None,
    ) -> None:
        self.options, self.weightings, self.design = options, weightings, options.data.design
        self.measurements = measurements or Measurements(
            self.design, weightings, options.fit_intercept, options.standardize
        )
        penalty = options.penalty(concave)
        self.engine = Engine(self.measurements, penalty, options.tol, options.max_iter)
        self.passes = 0.0  # that the calls so far would cost without a Gram matrix
        self._pool: BatchPool | None = None

    @cached_property
    def ridge(self) -> RidgeRoute:
        return RidgeRoute(self.options, self.measurements)

    def repenalised(self, options: Options, concave: Any = None) -> Router:
        """For other penalty factors and bounds, with what has been learnt about X."""
        other = Router(options, self.weightings, self.measurements, concave)
        other.passes = self.passes
        return other

    def solve(self, tasks: Sequence[Task], request: Request, session: Session) -> Outcome:
        is_ridge, solver = [task.l1_ratio == 0 for task in tasks], self.options.solver
        if isinstance(request.alphas, Grid) and any(is_ridge):
            request = request._replace(alphas=self._grid(tasks, request.alphas, session))
        alphas = request.alphas
        if isinstance(alphas, Grid) or not ((any(is_ridge) or alphas[-1] == 0) and self.is_linear):
            return self._descend(tasks, request, session)
        if request.callback is not None:
            return self._watched(tasks, alphas, request, session)
        if solver == "auto" and any(is_ridge) and not all(is_ridge):
            return self._apart(tasks, is_ridge, request, session)
        if alphas[0] == 0 or (solver in ("auto", *RIDGE_METHODS) and all(is_ridge)):
            return self.ridge.solve(tasks, request, session)
        if alphas[-1] > 0:
            return self._descend(tasks, request, session)
        return self._down_to_zero(tasks, alphas, request, session)

    def alpha_max(self, tasks: Sequence[Task], session: Session) -> float:
        return self._on_engine(lambda plan: self.engine.alpha_max(plan, tasks, session), True)

    def leave_one_out(self, tasks: Sequence[Task], alphas: Floats, session: Session) -> Floats:
        """Ridge's residuals, as alphas x targets x rows. See `RidgeRoute.leave_one_out`."""
        if not self.is_linear:
            raise ValueError(
                "leave-one-out has a closed form only for the squared loss without bounds"
            )
        return self.ridge.leave_one_out(tasks, alphas, session)

    @property
    def is_linear(self) -> bool:
        """Whether, without an L1 term, the answer solves a linear system that ridge can set up."""
        options = self.options
        free = 0 if options.factor is None else int(np.sum(options.factor == 0))
        is_plain = options.family.is_quadratic and not options.bounded
        return is_plain and free * options.n_rows <= LARGEST_FREE_COPY

    def suits_batches(self, n_targets: int) -> bool:
        """Whether `batch_pool` is the way to fit so many targets at one positive alpha."""
        if self._pool is not None:
            return True
        options, design = self.options, self.design
        is_plain = options.groups is None and options.l1_ratio > 0
        # Its first use makes the Gram matrix in a pass of its own.
        is_cheap = n_targets > WAVE or design.entries <= costs.NEW_PROBLEM
        if not (is_plain and design.has_dense_rows and design.in_memory):
            return False
        return (is_cheap or self.measurements.has_gram) and self._takes_gram(
            costs.FIT_PASSES * n_targets
        )

    def batch_pool(self, session: Session) -> BatchPool:
        if self._pool is None:
            self._pool = BatchPool(self.batch_source(session.runner), self.options.n_features)
            self.passes = np.inf
        return self._pool

    def batch_source(self, runner: Runner) -> Callable[[Runner], BatchSolver]:
        """What makes the solvers of a `BatchPool`. The Gram matrix is made now, if need be."""
        engine, plan, l1_ratio = self.engine, self.plan(on_gram=True), self.options.l1_ratio
        statistics: Any = self.measurements.statistics
        gram, source = statistics.whole(runner), statistics.source
        return lambda own: engine.assembler(plan, own).gram_batch_solver(l1_ratio, gram, source)

    def plan(self, **choices: Any) -> Plan:
        """With the method that `solver=` asks for, or that X allows."""
        solver, in_place = self.options.solver, not self.design.can_gather
        if solver in RIDGE_METHODS:
            raise ValueError(
                f"solver={solver!r} is for the squared loss with l1_ratio=0, "
                "and with no bounds or callback"
            )
        method = solver if solver in ("fista", "ista") else "fista" if in_place else "cd"
        return Plan(method, in_place=in_place, **choices)

    def is_blurred(self, summaries: Floats) -> bool:
        """Whether rounding stopped a quadratic that could go on with its residuals row by row."""
        reasons = summaries[:, REASON].tolist()
        is_stuck = (ROUNDING in reasons or STALLED in reasons) and CALLBACK not in reasons
        return is_stuck and self.options.family.is_quadratic and not self.engine.penalty.concave

    def _grid(self, tasks: Sequence[Task], grid: Grid, session: Session) -> Floats:
        if sparse := [task for task in tasks if task.l1_ratio > 0 and task.fold == 0]:
            return grid(self.alpha_max(sparse, session))
        methods, runner, family = self.ridge.methods, session.runner, self.options.family
        if self.options.solver == "auto" and self.is_linear:
            return grid.spanning(*methods.span(tasks, grid.size, runner))
        curvature = 1.0
        if family.has_log_link:  # only then does it depend on the units of y
            means = [float(task.target[0] @ self.options.weights) for task in tasks]
            curvature = family.typical_curvature(max(means)) or 1.0
        return curvature * grid.spanning(*methods.estimated_span(runner))

    def _apart(
        self, tasks: Sequence[Task], is_ridge: list[bool], request: Request, session: Session
    ) -> Outcome:
        """Ridge tasks and the others, each by their own method."""
        kinds = [[task for task in tasks if (task.l1_ratio == 0) == kind] for kind in (False, True)]
        outcomes = [self.solve(each, request, session) for each in kinds]
        alphas = min((each.alphas for each in outcomes), key=len)
        solutions = [iter(each.solutions) for each in outcomes]
        return Outcome(alphas, [next(solutions[kind]).head(len(alphas)) for kind in is_ridge])

    def _watched(
        self, tasks: Sequence[Task], alphas: Floats, request: Request, session: Session
    ) -> Outcome:
        """Descent has iterations to show, but its least squares need not have the least norm."""
        outcome = self._descend(tasks, request, session)
        if alphas[0] > 0 or any(each.summary("reason").any() for each in outcome.solutions):
            return outcome
        return self.ridge.solve(tasks, request._replace(callback=None), session)

    def _down_to_zero(
        self, tasks: Sequence[Task], alphas: Floats, request: Request, session: Session
    ) -> Outcome:
        """A path that ends in least squares, whose least-norm answer descent would not find."""
        start = self._descend(tasks, request._replace(alphas=alphas[alphas > 0]), session)
        if len(start.alphas) < np.count_nonzero(alphas):
            return start
        end = self.ridge.solve(tasks, request._replace(alphas=alphas[alphas == 0]), session)
        joined = [a.followed_by(b) for a, b in zip(start.solutions, end.solutions, strict=True)]
        return Outcome(np.concatenate([start.alphas, end.alphas]), joined)

    def _descend(self, tasks: Sequence[Task], request: Request, session: Session) -> Outcome:
        each = costs.working_set_passes(self.design, tasks[0], request)
        # One fit from a start could never repay a Gram matrix, so it counts only once it is done.
        postponed = each if each == costs.WARM_PASSES else 0
        self.passes += each * len(tasks) - postponed
        outcome = self._on_engine(
            lambda plan: self.engine.solve(plan, tasks, request, session), request.callback is None
        )
        self.passes += postponed
        if any(self.is_blurred(each.summaries) for each in outcome.solutions):
            return self.engine.solve(self.plan(keeps_residuals=True), tasks, request, session)
        return outcome

    def _on_engine(self, work: Callable[[Plan], T], may_restart: bool) -> T:
        """On working sets, unless a Gram matrix pays, or turns out to take less memory."""
        if self._takes_gram():
            return work(self.plan(on_gram=True))
        limit = None
        if may_restart and self._allows_gram() and self.options.solver != "cd":
            limit = self.design.copy_limit(len(self.weightings))
        try:
            return work(self.plan(limit=limit))
        except Crowded:
            self.passes = np.inf
        return work(self.plan(on_gram=True))

    def _allows_gram(self) -> bool:
        return self.options.family.is_quadratic and self.design.has_rows

    def _takes_gram(self, more_passes: float = 0) -> bool:
        solver, n_folds = self.options.solver, len(self.weightings)
        if solver == "gram":
            if self._allows_gram() and self.design.gram_fits(n_folds):
                return True
            raise ValueError(
                "solver='gram' needs the squared loss, and a stored X whose Gram matrix fits memory"
            )
        if solver == "cd" or not self._allows_gram():
            return False
        budget = self.passes + more_passes
        cost = self.design.gram_cost(n_folds, budget)
        return cost <= budget and cost < np.inf
