from typing import final

from riata._core.runner import Runner
from riata._types import Floats, Integers

@final
class SubsetSearch:
    residual: float
    lower_bound: float
    n_nodes: int
    def __init__(self, k: int, residual: float, budget: float, runner: Runner) -> None: ...
    def run(self, factor: Floats) -> Integers: ...
