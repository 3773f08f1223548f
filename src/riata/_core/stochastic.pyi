from typing import final

from riata._core.batches import BatchSums
from riata._core.loss import Loss
from riata._core.penalty import Penalty
from riata._core.rules import Rule
from riata._core.runner import Runner
from riata._types import Floats, Integers

class Targets:
    residuals: Floats
    def __init__(
        self, loss: Loss | None, target: Floats, weights: Floats, offset: Floats | None = None
    ) -> None: ...
    def mean_loss(self, eta: Floats) -> float: ...
    def first_intercept(self, eta: Floats) -> float: ...

@final
class Epochs:
    def __init__(
        self,
        batch: BatchSums,
        targets: Targets,
        penalty: Penalty,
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
