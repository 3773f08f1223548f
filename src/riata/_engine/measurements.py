"""What has been learnt about X, which later calls and other penalties can use again."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from riata._design.design import Design
from riata._design.moments import Moments
from riata._design.statistics import Gram, Statistics, statistics_of
from riata._engine.tasks import Task
from riata._kernels.runner import Runner
from riata._kernels.types import Floats


class Measurements:
    """`weightings` are row weights that sum to 1, one for each fold. The first has all rows."""

    def __init__(
        self, design: Design, weightings: Sequence[Floats], centred: bool, standardize: bool
    ) -> None:
        self.design, self.weightings = design, weightings
        self.centred, self.standardize = centred, standardize
        self.apart = False  # the folds' means differ so much that each needs its own moments
        self._moments: dict[int, Moments] = {}

    @cached_property
    def statistics(self) -> Statistics:
        return statistics_of(self.design, self.weightings, self.centred, self.standardize)

    @property
    def has_gram(self) -> bool:
        return "statistics" in vars(self)

    def copy_by_columns(self) -> None:
        """From now on read a copy of X that is stored by columns."""
        self.design, self._moments = self.design.transposed().by_rows().transposed(), {}

    def moments(self, fold: int = 0) -> Moments:
        """Another call's serve only once they are measured: its thread may be writing them."""
        moments = self._moments.get(fold)
        if moments is None or not moments.is_ready():
            moments = Moments(self.design, self.weightings[fold], self.centred)
            self._moments[fold] = moments
        return moments

    def moments_for(self, tasks: Sequence[Task]) -> list[Moments]:
        """Those of all rows serve a fold too, unless it standardises by its own."""
        folds = [task.fold if self.standardize or self.apart else 0 for task in tasks]
        moments = {fold: self.moments(fold) for fold in set(folds)}
        return [moments[fold] for fold in folds]

    def deviations(self, runner: Runner | None = None) -> Floats:
        """The columns' standard deviations on all rows, from the Gram matrix if there is one."""
        grams = self.statistics.grams if self.has_gram else []
        if grams and isinstance(gram := grams[0], Gram):
            if gram.deviations is not None:
                return gram.deviations
            if self.centred and gram.uncentred is None:
                return np.asarray(np.sqrt(gram.matrix.diagonal()))
        return self.moments().arrays(runner)[1]
