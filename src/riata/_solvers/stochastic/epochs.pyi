from collections.abc import Callable
from typing import final

from riata._families import Family
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers
from riata._penalties.penalty import Penalty
from riata._solvers.stochastic.batches import BatchSums
from riata._solvers.stochastic.rules import Rule

class RowLoss:
    residuals: Floats
    def __init__(
        self, family: Family, target: Floats, weights: Floats, offset: Floats | None = None
    ) -> None: ...
    def mean_loss(self, eta: Floats) -> float: ...
    def first_intercept(self, eta: Floats) -> float: ...

@final
class Epochs:
    def __init__(
        self,
        batch: BatchSums,
        row_loss: RowLoss,
        make_penalty: Callable[[], Penalty],
        alpha: float,
        rule: Rule,
        length: float,
        force: float,
        runner: Runner,
    ) -> None: ...
    def penalty(self, point: Floats) -> float: ...
    def anchor(self, point: Floats, scores: Floats) -> None: ...
    def run(
        self,
        point: Floats,
        memory: Floats,
        order: Integers,
        n_batches: int,
        rate: float,
        paces: Floats | None = None,
    ) -> None: ...
