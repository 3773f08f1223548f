from typing import final

from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers

@final
class SubsetSearch:
    residual: float
    lower_bound: float
    n_nodes: int
    def __init__(self, k: int, residual: float, budget: float, runner: Runner) -> None: ...
    def run(self, factor: Floats) -> Integers: ...
