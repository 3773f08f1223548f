from riata._design.design import Design
from riata._kernels.runner import Runner
from riata._kernels.types import Floats

LARGE_MEAN: int
LEAST_VARIANCE: float

class ColumnError(ValueError): ...

class Moments:
    measured: bool
    def __init__(self, design: Design, weights: Floats, centred: bool) -> None: ...
    def arrays(self, runner: Runner | None = None) -> tuple[Floats, Floats]: ...
    def shifts(self, runner: Runner) -> Floats: ...
