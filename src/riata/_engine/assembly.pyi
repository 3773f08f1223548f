from collections.abc import Callable, Sequence
from typing import Any

from riata._design.statistics import Gram
from riata._engine.batch_solver import BatchSolver
from riata._engine.measurements import Measurements
from riata._engine.path.driver import Driver
from riata._engine.tasks import Plan, Request, Task
from riata._kernels.runner import Runner
from riata._penalties import PenaltySpec

class Assembler:
    def __init__(
        self,
        measurements: Measurements,
        spec: PenaltySpec,
        tol: float,
        max_iter: int,
        plan: Plan,
        runner: Runner,
    ) -> None: ...
    def driver(
        self,
        tasks: Sequence[Task],
        request: Request,
        progress: Callable[[float], None] | None = ...,
    ) -> Driver: ...
    def row_batch_solver(self, task: Task) -> BatchSolver: ...
    def gram_batch_solver(self, l1_ratio: float, gram: Gram, source: Any = ...) -> BatchSolver: ...
