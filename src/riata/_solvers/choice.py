"""Chooses a route from sizes and counted work."""

from __future__ import annotations

import copy
import weakref
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from riata._design.sparse import SparseDesign
from riata._engine.base import WAVE, EngineRoute, Outcome, Request, Task
from riata._engine.gram_route import GramRoute
from riata._engine.operator_route import OperatorRoute
from riata._engine.quadratic.working_set import Crowded
from riata._engine.record import SUMMARY
from riata._engine.repeats import Repeats, dense_source
from riata._engine.rows import RowRoute
from riata._families.family import Squared
from riata._inputs.grid import Grid
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.types import Floats
from riata._solvers.ridge.route import RidgeRoute

T = TypeVar("T")
COMPLETE, N_ITER = SUMMARY.index("complete"), SUMMARY.index("n_iter")

LARGEST_GRAM = 4096  # features, which is 128 MiB
GRAM_BUDGET = 2**27  # entries in the Gram matrices of all folds
LARGEST_SPARSE_COPY = 2e7  # entries
LARGEST_FREE_COPY = 2**26  # entries in the unpenalised columns, which ridge holds in full
LARGEST_FILE_COPY = 2**22  # entries in a working set, where a Gram matrix could replace it
FILE_PASS = 10  # what a pass over a file costs, in passes over memory
# What the working-set route costs, in passes over X: from a given start, from zero, and for a path.
WARM_PASSES, FIT_PASSES, PATH_PASSES = 5, 20, 50
DENSE_FIT_PASSES = 12  # from zero, where a Gram matrix and BLAS speed up the working set too
CACHED_ENTRIES = 2**18  # of an X so small that one more pass costs less than a new problem
FEATURES_PER_PASS = 12  # syrk costs as much as one pass for each so many features


class Router:
    """The route that picks among the others, and keeps them for later calls."""

    def __init__(self, options: Options, weightings: Sequence[Floats]) -> None:
        self.options, self.weightings = options, weightings
        self.passes = 0.0  # that the calls so far would cost without a Gram matrix
        self._repeats: Repeats | None = None

    @cached_property
    def rows(self) -> RowRoute:
        kind = OperatorRoute if self.options.data.is_operator else RowRoute
        return kind(self.options, self.weightings)

    @cached_property
    def gram(self) -> GramRoute:
        return GramRoute(self.options, self.weightings)

    @property
    def has_gram(self) -> bool:
        return "gram" in vars(self)

    @cached_property
    def ridge(self) -> RidgeRoute:
        router = weakref.proxy(self)  # a cycle would keep X and its factors alive after a fit
        return RidgeRoute(self.options, self.weightings, lambda: router.gram.statistics)

    def repenalised(self, options: Options) -> Router:
        """For other penalty factors and bounds, with what has been learnt about X."""
        other = Router(options, self.weightings)
        other.passes, other.rows.moments = self.passes, self.rows.moments
        if self.has_gram:
            other.gram = copy.copy(self.gram)
            other.gram.options = options
        return other

    def solve(self, tasks: Sequence[Task], request: Request, session: Session) -> Outcome:
        is_ridge = [task.l1_ratio == 0 for task in tasks]
        if isinstance(request.alphas, Grid) and any(is_ridge):
            request = request._replace(alphas=self._grid(tasks, request.alphas, session))
        alphas = request.alphas
        if isinstance(alphas, Grid) or not (any(is_ridge) or alphas[-1] == 0):
            return self._descend(tasks, request, session)
        if not self.can_leave_one_out:
            return self._descend(tasks, request, session)
        if request.callback is not None:
            return self._watched(tasks, alphas, request, session)
        if self.options.solver == "auto" and any(is_ridge) and not all(is_ridge):
            return self._apart(tasks, is_ridge, request, session)
        if alphas[0] == 0 or (self.options.solver == "auto" and all(is_ridge)):
            return self.ridge.solve(tasks, request, session)
        if alphas[-1] > 0:
            return self._descend(tasks, request, session)
        return self._down_to_zero(tasks, alphas, request, session)

    def has_repeats_for(self, n_targets: int) -> bool:
        """Whether `repeats` is the way to fit so many targets at one positive alpha."""
        if self._repeats is not None:
            return True
        options = self.options
        plain = options.loss == "squared" and options.groups is None and options.l1_ratio > 0
        # Its first use makes the Gram matrix in a pass of its own.
        cheap = self.has_gram or n_targets > WAVE or options.data.design.entries <= CACHED_ENTRIES
        dense = options.data.is_dense
        return plain and cheap and dense and self._gram_pays(FIT_PASSES * n_targets)

    def repeats(self, session: Session) -> Repeats:
        if self._repeats is None:
            source = dense_source(self.gram, session.runner)
            self._repeats, self.passes = Repeats(source, self.options.n_features), float("inf")
        return self._repeats

    def leave_one_out(self, tasks: Sequence[Task], alphas: Floats, session: Session) -> Floats:
        """Ridge's residuals, as alphas x targets x rows. See `RidgeRoute.leave_one_out`."""
        if not self.can_leave_one_out:
            raise ValueError(
                "leave-one-out has a closed form only for the squared loss without bounds"
            )
        return self.ridge.leave_one_out(tasks, alphas, session)

    @property
    def can_leave_one_out(self) -> bool:
        """Whether, without an L1 term, the answer solves a linear system that ridge can set up."""
        options = self.options
        free = 0 if options.factor is None else int(np.sum(options.factor == 0))
        plain = options.loss == "squared" and not options.bounded
        return plain and free * options.n_rows <= LARGEST_FREE_COPY

    def _grid(self, tasks: Sequence[Task], grid: Grid, session: Session) -> Floats:
        if sparse := [task for task in tasks if task.l1_ratio > 0 and task.fold == 0]:
            return grid(self.alpha_max(sparse, session))
        methods, runner = self.ridge.methods, session.runner
        if self.options.solver == "auto" and self.can_leave_one_out:
            return grid.spanning(*methods.span(tasks, grid.size, runner))
        # The loss's curvature scales the spectrum, and only Poisson's is far from 1.
        means = [float(task.target[0] @ self.options.weights) for task in tasks]
        curvature = (max(means) or 1.0) if self.options.loss == "poisson" else 1.0
        return curvature * grid.spanning(*methods.estimated_span(runner))

    def _apart(
        self, tasks: Sequence[Task], is_ridge: list[bool], request: Request, session: Session
    ) -> Outcome:
        """Ridge tasks and the others, each by their own route."""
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
        if alphas[0] > 0 or not all(each.summary("complete").all() for each in outcome.solutions):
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
        is_path = isinstance(request.alphas, Grid) or len(request.alphas) > 8
        is_warm = not is_path and tasks[0].coef_init is not None
        cold = DENSE_FIT_PASSES if self.options.data.is_dense else FIT_PASSES
        each = PATH_PASSES if is_path else WARM_PASSES if is_warm else cold
        # One fit from a start could never repay a Gram matrix, so it counts only once it is done.
        self.passes += each * (len(tasks) - is_warm)
        outcome = self._on_engine(
            lambda route: route.solve(tasks, request, session), request.callback is None
        )
        self.passes += each * is_warm
        if not outcome.stopped and any(self.is_blurred(s.summaries) for s in outcome.solutions):
            return self.rows.solve(
                [task._replace(loss=Squared()) for task in tasks], request, session
            )
        return outcome

    def is_blurred(self, summaries: Floats) -> bool:
        """Whether rounding stopped a quadratic. Residuals held row by row keep twice the digits."""
        if all(summaries[:, COMPLETE].tolist()):
            return False
        stuck = (summaries[:, COMPLETE] == 0) & (summaries[:, N_ITER] < self.options.max_iter)
        return self.options.loss == "squared" and not self.options.concave and bool(stuck.any())

    def alpha_max(self, tasks: Sequence[Task], session: Session) -> float:
        return self._on_engine(lambda route: route.alpha_max(tasks, session), True)

    def _on_engine(self, work: Callable[[EngineRoute], T], may_restart: bool) -> T:
        if self.options.loss != "squared" or not self.options.data.is_stored:
            return work(self.rows)
        if self._gram_pays():
            return work(self.gram)
        options = self.options
        # The copies in a tall working set would soon outweigh the Gram matrix of everything.
        tall = options.n_rows >= 2 * options.n_features and not options.data.design.sparse
        self.rows.limit = (
            options.n_features // 2 if tall and may_restart and self._gram_fits() else None
        )
        if may_restart and self._gram_suits_file():
            entries = options.data.design.entries
            self.rows.limit = int(options.n_features * min(LARGEST_FILE_COPY / entries, 0.5))
        try:
            return work(self.rows)
        except Crowded:
            self.passes = float("inf")
        return work(self.gram)

    def _gram_fits(self) -> bool:
        p = self.options.n_features
        return p <= LARGEST_GRAM and p * p * len(self.weightings) <= GRAM_BUDGET

    def _gram_suits_file(self) -> bool:
        options = self.options
        is_tall = options.n_rows >= options.n_features
        return options.data.mapped is not None and is_tall and self._gram_fits()

    def _gram_pays(self, more_passes: float = 0) -> bool:
        design = self.options.data.design
        n, p = design.n_rows, design.n_columns
        if self._gram_suits_file():
            sparse_cost = 2 * design.entries / n * len(self.weightings)
            cost = sparse_cost if design.sparse else p / FEATURES_PER_PASS
            return cost <= FILE_PASS * (self.passes + more_passes)
        if isinstance(design, SparseDesign):
            # Gram columns are shorter than X's where rows are short and columns long.
            longest = self.passes / (3 * len(self.weightings))
            if n < 4 * p or design.entries > min(LARGEST_SPARSE_COPY, longest * n):
                return False
            is_compact = _gram_entries(design) <= max(2 * design.entries, CACHED_ENTRIES)
            return is_compact and design.mean_row_length() <= longest
        # In a wide problem, a sweep over all of a Gram matrix costs more than the scans it saves.
        cost = p / FEATURES_PER_PASS * (1 if p <= n else 8 * p / n)
        return self._gram_fits() and cost <= self.passes + more_passes


def _gram_entries(design: SparseDesign) -> float:
    """The pairs of columns that would share a row by chance, from classes of similar size."""
    sizes = design.column_sizes()
    classes = np.frexp(sizes)[1]
    counts = np.bincount(classes)
    means = np.bincount(classes, sizes) / np.maximum(counts, 1)
    return float(counts @ -np.expm1(-np.outer(means, means) / design.n_rows) @ counts)
