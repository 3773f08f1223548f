"""The one place that chooses a method: from sizes and counted work, or as `solver=` asks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import linalg

from riata._engine import BatchPool, BatchSolver, Crowded, Engine, Measurements, TooSlow
from riata._engine.tasks import (
    CALLBACK,
    CONVERGED,
    MAX_ITER,
    REASON,
    ROUNDING,
    STALLED,
    WAVE,
    Grid,
    Outcome,
    Plan,
    Request,
    Task,
    by_kind,
)
from riata._inputs.options import Options
from riata._inputs.session import Opening, Session
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers import costs
from riata._solvers.ridge.route import RidgeRoute
from riata._solvers.smooth import SmoothRoute
from riata._solvers.ties import first_entry

T = TypeVar("T")

SMOOTH_METHODS = ("lbfgs", "dual", "kernel")
GRADIENT_METHODS = ("fista", "ista")
RIDGE_METHODS = ("cholesky", "svd", "cg")
L2_METHODS = SMOOTH_METHODS + RIDGE_METHODS
LONG_ROWS = 30  # entries, with which a row's products outweigh the update of its dual value
FEW_ALPHAS = 12  # past which ridge's own conjugate gradients, which serve all at once, are quicker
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

    @cached_property
    def smooth(self) -> SmoothRoute:
        return SmoothRoute(self.options, self.engine)

    def repenalised(self, options: Options, concave: Any = None) -> Router:
        """For other penalty factors and bounds, with what has been learnt about X."""
        other = Router(options, self.weightings, self.measurements, concave)
        other.passes = self.passes
        return other

    def solve(self, tasks: Sequence[Task], request: Request, session: Session) -> Outcome:
        is_ridge, solver = [task.l1_ratio == 0 for task in tasks], self.options.solver
        if isinstance(request.alphas, Grid) and (any(is_ridge) or not tasks[0].family.is_smooth):
            request = request._replace(alphas=self._grid(tasks, request.alphas, session))
        alphas = request.alphas
        if solver == "auto" and any(is_ridge) and not all(is_ridge) and request.callback is None:
            return by_kind(tasks, is_ridge, lambda own: self.solve(own, request, session))
        if all(is_ridge) and not isinstance(alphas, Grid):
            outcome = self._smooth(tasks, alphas, request, session)
            if outcome is not None:
                return outcome
        if isinstance(alphas, Grid) or not ((any(is_ridge) or alphas[-1] == 0) and self.is_linear):
            return self._descend(tasks, request, session)
        if request.callback is not None:
            return self._watched(tasks, alphas, request, session)
        if alphas[0] == 0 or (solver in ("auto", *RIDGE_METHODS) and all(is_ridge)):
            return self.ridge.solve(tasks, request, session)
        if alphas[-1] > 0:
            return self._descend(tasks, request, session)
        return self._down_to_zero(tasks, alphas, request, session)

    def solve_bridge(
        self, q: float, tasks: Sequence[Task], alphas: Floats, session: Session
    ) -> Outcome | None:
        """By L-BFGS on the penalty itself, for q > 1. None leaves it to a series of ridge fits."""
        options, n_fits = self.options, len(tasks) * len(alphas)
        is_smooth = options.family.is_smooth and options.lower is None and alphas[-1] > 0
        if not is_smooth or options.solver not in ("auto", "lbfgs"):
            return None
        plan = Plan("lbfgs", in_place=True)
        if options.solver == "auto":
            is_tall = (
                options.n_rows >= options.n_features and self.design.entries > costs.NEW_PROBLEM
            )
            if is_tall and n_fits > 1 and self._takes_gram(costs.WARM_PASSES * n_fits):
                return None
            plan = plan._replace(patience=costs.STEPS_PER_BRIDGE)
        engine = self.engine._replace(penalty=self.engine.penalty._replace(power=q))
        with suppress(TooSlow):
            return SmoothRoute(options, engine).solve(plan, tasks, Request(alphas), session)
        return None

    def alpha_max(self, tasks: Sequence[Task], session: Session) -> float:
        bound = self._on_engine(lambda plan: self.engine.alpha_max(plan, tasks, session), True)
        if tasks[0].family.is_smooth or not 0 < bound < np.inf:
            return bound
        cold, quiet = [task._replace(coef_init=None) for task in tasks], Opening(session, 0)
        return first_entry(
            bound, lambda alpha: self._descend(cold, Request(np.array([alpha])), quiet)
        )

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
        if solver in SMOOTH_METHODS:
            raise ValueError(f"solver={solver!r} is for l1_ratio=0, with alpha > 0 and no bounds")
        method = solver if solver in GRADIENT_METHODS else "fista" if in_place else "cd"
        return Plan(method, in_place=in_place, **choices)

    def is_blurred(self, summaries: Floats) -> bool:
        """Whether rounding stopped a quadratic that could go on with its residuals row by row."""
        reasons = summaries[:, REASON].tolist()
        is_stuck = (ROUNDING in reasons or STALLED in reasons) and CALLBACK not in reasons
        return is_stuck and self.options.family.is_quadratic and not self.engine.penalty.concave

    def _grid(self, tasks: Sequence[Task], grid: Grid, session: Session) -> Floats:
        if sparse := [task for task in tasks if task.l1_ratio > 0 and task.fold == 0]:
            return grid(self.alpha_max(sparse, session))
        methods, runner = self.ridge.methods, session.runner
        if self.options.solver in ("auto", *L2_METHODS) and self.is_linear:
            return grid.spanning(*methods.span(tasks, grid.size, runner))
        curvature = 1.0
        if self.options.family.has_log_link:  # then it depends on the units of y
            weights = self.options.weights
            own = (task.family.typical_curvature(float(task.target[0] @ weights)) for task in tasks)
            curvature = max(own) or 1.0
        elif not self.options.family.is_smooth:  # a kink acts as a parabola as wide as y's spread
            spreads = (np.abs(task.target - np.median(task.target)).mean() for task in tasks)
            curvature = 1 / (min(spreads) or 1.0)
        return curvature * grid.spanning(*methods.estimated_span(runner))

    def _smooth(
        self, tasks: Sequence[Task], alphas: Floats, request: Request, session: Session
    ) -> Outcome | None:
        """By the methods for an L2 penalty that read X in place, unless none of them does well."""
        options, solver = self.options, self.options.solver
        if options.bounded or alphas[-1] == 0:
            return None
        if solver in SMOOTH_METHODS:
            self.smooth.check(solver)
            return self.smooth.solve(Plan(solver, in_place=True), tasks, request, session)
        is_tiny = self.design.entries * len(tasks[0].target) <= costs.TINY
        if solver != "auto" or request.callback is not None or request.prefers_exact or is_tiny:
            return None
        for method, patience in self._smooth_methods(tasks, alphas):
            with suppress(TooSlow, linalg.LinAlgError):
                plan = Plan(method, in_place=True, patience=patience)
                if method == "dual" and options.family.is_smooth and len(alphas) > 1:
                    easy = self._dual_condition(tasks[0], 1.0) / costs.LEAST_DUAL_CONDITION
                    plan = plan._replace(easy_alpha=easy) if alphas[-1] < easy < alphas[0] else plan
                outcome = self.smooth.solve(plan, tasks, request, session)
                reasons = {r for each in outcome.solutions for r in each.summary("reason").tolist()}
                # Dual ascent that is cut short may be worse than no fit at all.
                if reasons <= ({CONVERGED} if method == "dual" else {CONVERGED, MAX_ITER}):
                    return outcome
        return None  # copies of the columns can be centred and solved for, so they get further

    def _smooth_methods(self, tasks: Sequence[Task], alphas: Floats) -> Iterator[tuple[str, float]]:
        """Those to try in turn, each with the iterations at one alpha that the next would cost."""
        design, outputs = self.design, len(tasks[0].target)
        patience: float = costs.STEPS_PER_DESCENT
        is_wide = 2 * design.n_rows <= design.n_columns
        if not self.options.family.is_smooth:
            # The method of multipliers makes some dozens of Gram matrices.
            patience = min(design.n_columns, costs.MOST_WIDE_EPOCHS)
            is_ready = design.has_row_order and patience > costs.MOST_EPOCHS
            if self.smooth.allows_dual and (is_wide or is_ready):
                yield "dual", costs.MOST_WIDE_EPOCHS if is_wide else patience
            return
        if self.is_linear:  # ridge's linear algebra wins, but for a few fits on a large sparse X
            is_many = len(alphas) > FEW_ALPHAS or len(tasks) * outputs > WAVE
            if is_many or design.has_dense_rows or not design.has_rows or self.smooth.has_free:
                return
            if self.ridge.methods.direct:
                return
            if self.ridge.methods.fits:
                steps = costs.steps_per_decomposition(design, len(alphas)) / len(alphas)
                patience = min(steps, patience)
            if patience < costs.STEPS_PER_FIT:
                return
        middle = alphas[len(alphas) // 2]  # so that dual ascent wins on half of a path
        condition = self._dual_condition(tasks[0], middle)
        if suits_dual := condition >= costs.LEAST_DUAL_CONDITION:
            # L-BFGS takes steps in proportion to the root of the condition.
            yield "dual", min(costs.MOST_EPOCHS * max(condition, 1) ** 0.5, patience)
        steps = self._steps_per_kernel(tasks, alphas) if is_wide else np.inf
        if steps < patience:
            if steps > costs.STEPS_PER_KERNEL:
                yield "lbfgs", steps + costs.STEPS_PER_KERNEL
            yield "kernel", patience
        else:
            yield "lbfgs", patience
        # Under a weak penalty, descent on a wide X crawls along the directions that no row sees.
        if is_wide and self.smooth.allows_dual and not (suits_dual or self.is_linear):
            yield "dual", costs.MOST_WIDE_EPOCHS

    def _steps_per_kernel(self, tasks: Sequence[Task], alphas: Floats) -> float:
        """The steps of L-BFGS, at each alpha, that cost as much as to make the kernel form."""
        if self.is_linear or not self.smooth.allows_kernel:
            return np.inf
        n_forms = len({task.fold for task in tasks}) if self.options.standardize else 1
        work = costs.step_cost(self.design, len(tasks[0].target)) * len(tasks) * len(alphas)
        return 0 if self.smooth.kernels else n_forms * costs.kernel_cost(self.design) / work

    def _dual_condition(self, task: Task, alpha: float) -> float:
        """curvature * |row|^2 / (alpha n) for long sparse rows, which suit dual ascent, or 0."""
        design, options = self.design, self.options
        n = design.n_rows
        has_long_rows = design.n_columns >= n and design.entries >= LONG_ROWS * n
        if not (has_long_rows and design.has_row_order and self.smooth.allows_dual):
            return 0
        if task.coef_init is not None or options.standardize:  # rare columns make rows uneven
            return 0
        curvature = task.family.typical_curvature(float(task.target[0] @ options.weights))
        return float(curvature * design.mean_row_square() / (alpha * n))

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
        # A cheap fit could never repay a Gram matrix, so it counts only once it is done.
        is_cheap = each == costs.WARM_PASSES or self._has_few_candidates(tasks, request, session)
        postponed = each if is_cheap else 0
        self.passes += each * len(tasks) - postponed
        outcome = self._on_engine(
            lambda plan: self.engine.solve(plan, tasks, request, session), request.callback is None
        )
        self.passes += postponed
        if any(self.is_blurred(each.summaries) for each in outcome.solutions):
            return self.engine.solve(self.plan(keeps_residuals=True), tasks, request, session)
        return outcome

    def _has_few_candidates(
        self, tasks: Sequence[Task], request: Request, session: Session
    ) -> bool:
        """For one fit by gradient steps, whether one pass shows a Gram matrix to be waste."""
        options, task, alphas = self.options, tasks[0], request.alphas
        if options.solver not in GRADIENT_METHODS or isinstance(alphas, Grid) or self.passes:
            return False
        is_single = len(tasks) == len(alphas) == len(task.target) == 1 and task.l1_ratio > 0
        is_large = self.design.entries > costs.NEW_PROBLEM and self.design.in_memory
        if not (is_single and is_large and self.design.has_dense_rows):
            return False
        if not self._takes_gram(costs.DENSE_FIT_PASSES) or self._takes_gram(costs.PROBED_GRAM):
            return False
        y, weights = task.target[0], self.weightings[task.fold]
        residuals = weights * (y - options.fit_intercept * (weights @ y))
        scores = np.abs(self.design.scan(residuals[None], session.runner)[0])
        if options.standardize:
            scores /= self.measurements.moments(task.fold).arrays(session.runner)[1].clip(1e-300)
        return bool(np.mean(scores > alphas[0] * task.l1_ratio) < costs.FEW_CANDIDATES)

    def _on_engine(self, work: Callable[[Plan], T], may_restart: bool) -> T:
        """On working sets, unless a Gram matrix pays, or turns out to take less memory."""
        if self._takes_gram():
            return work(self.plan(on_gram=True))
        if costs.copy_by_columns_pays(self.measurements.design, self.passes):
            self.measurements.copy_by_columns()
        limit = None
        may_restart &= self.design.entries > costs.SMALL_COPY
        if may_restart and self._allows_gram() and self.options.solver == "auto":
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
