from typing import Any

from riata._design.design import Design
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers

MAX_CLASSES: int
FLOAT32_ERROR: float

class CrossProducts:
    shift: Floats
    def __init__(
        self,
        design: Design,
        weights: Floats,
        shifted: bool,
        shift: Floats | None = None,
        in_float32: bool = False,
    ) -> None: ...
    def sums(
        self, targets: Floats, runner: Runner, gram: bool, classes: Integers | None = None
    ) -> tuple[Any, Floats]: ...
