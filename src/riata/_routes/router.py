"""Chooses a route from sizes and counted work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

from riata._core.working_set import Crowded
from riata._options import Options
from riata._routes.base import EngineRoute, Outcome, Request, Task
from riata._routes.gram import GramRoute
from riata._routes.rows import RowRoute
from riata._session import Session
from riata._types import Floats

T = TypeVar("T")

LARGEST_GRAM = 4096  # features, which is 128 MiB
GRAM_BUDGET = 2**27  # entries in the Gram matrices of all folds
LARGEST_SPARSE_COPY = 2e7  # entries
FIT_PASSES, PATH_PASSES = 8, 40  # what the working-set route costs, in passes over X
FEATURES_PER_PASS = 12  # syrk costs as much as one pass for each so many features


class Router:
    """The route that picks among the others, and keeps them for later calls."""

    def __init__(self, options: Options, weightings: Sequence[Floats]) -> None:
        self.options, self.weightings = options, weightings
        self.passes = 0.0  # that the calls so far would cost without a Gram matrix

    @cached_property
    def rows(self) -> RowRoute:
        return RowRoute(self.options, self.weightings)

    @cached_property
    def gram(self) -> GramRoute:
        return GramRoute(self.options, self.weightings)

    @property
    def has_gram(self) -> bool:
        return "gram" in vars(self)

    def solve(self, tasks: Sequence[Task], request: Request, session: Session) -> Outcome:
        is_path = callable(request.alphas) or len(request.alphas) > 8
        self.passes += (PATH_PASSES if is_path else FIT_PASSES) * len(tasks)
        return self._on_engine(lambda route: route.solve(tasks, request, session), request.callback is None)

    def alpha_max(self, tasks: Sequence[Task], session: Session) -> float:
        return self._on_engine(lambda route: route.alpha_max(tasks, session), True)

    def _on_engine(self, work: Callable[[EngineRoute], T], may_restart: bool) -> T:
        if self._gram_pays():
            return work(self.gram)
        options = self.options
        # The copies in a tall working set would soon outweigh the Gram matrix of everything.
        tall = options.n_rows >= 2 * options.n_features and not options.data.design.sparse
        self.rows.limit = options.n_features // 2 if tall and may_restart and self._gram_fits() else None
        try:
            return work(self.rows)
        except Crowded:
            self.passes = float("inf")
        return work(self.gram)

    def _gram_fits(self) -> bool:
        p = self.options.n_features
        return p <= LARGEST_GRAM and p * p * len(self.weightings) <= GRAM_BUDGET

    def _gram_pays(self) -> bool:
        design = self.options.data.design
        n, p = design.n_rows, design.n_columns
        if design.sparse:
            # Gram columns are shorter than X's where rows are short and columns long.
            cost = 2 * design.mean_row_length() if n >= 4 * p and design.entries <= LARGEST_SPARSE_COPY else float("inf")
            return cost * len(self.weightings) <= self.passes
        # In a wide problem, a sweep over all of a Gram matrix costs more than the scans it saves.
        cost = p / FEATURES_PER_PASS * (1 if p <= n else 8 * p / n)
        return self._gram_fits() and cost <= self.passes
