"""Each optimizer's update rule, and the learning rate that it starts from."""

from __future__ import annotations

from typing import Any, NamedTuple

from riata._inputs.arrays import choice, count, number
from riata._solvers.stochastic import rules

DEFAULT_BATCH = 32
VELOCITIES = slice(rules.MEMORY_SIZE // 2)  # of a coordinate's memory; the rest is gradients' sizes


class Optimizer(NamedTuple):
    rule: type[rules.Rule]
    unit_rate: float  # the first rate, where a batch has a curvature of 1
    is_normalised: bool = False  # its moves do not grow with the gradient, so its rate must
    decay: float = 0.75  # the power of time by which its rate falls on a stream

    def first_rate(self, curvature: float, batch_size: int) -> float:
        typical_gradient = (0.01 + 1 / batch_size) ** 0.5 if self.is_normalised else 1
        return float(self.unit_rate * typical_gradient / curvature)


OPTIMIZERS = {
    "sgd": Optimizer(rules.Rule, 1.0),
    "momentum": Optimizer(rules.Momentum, 0.1),
    "nesterov": Optimizer(rules.Nesterov, 0.1),
    "adagrad": Optimizer(rules.Adagrad, 5.0, is_normalised=True, decay=0.25),
    "adadelta": Optimizer(rules.Adadelta, 100.0),
    "rmsprop": Optimizer(rules.RMSprop, 0.7, is_normalised=True),
    "adam": Optimizer(rules.Adam, 1.0, is_normalised=True),
}


class Settings(NamedTuple):
    optimizer: Optimizer
    batch_size: int
    learning_rate: float | None

    @classmethod
    def read(cls, optimizer: Any, batch_size: Any, learning_rate: Any) -> Settings:
        name = choice(optimizer, "optimizer", tuple(OPTIMIZERS))
        size = DEFAULT_BATCH if batch_size is None else count(batch_size, "batch_size")
        rate = None if learning_rate is None else number(learning_rate, "learning_rate")
        if rate == 0:
            raise ValueError("learning_rate must be greater than 0")
        return cls(OPTIMIZERS[name], size, rate)

    def n_batches(self, n_rows: int) -> int:
        return -(-n_rows // self.batch_size)
