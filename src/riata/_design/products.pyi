from typing import Any

from riata._design.design import Design
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers

MAX_CLASSES: int

class CrossProducts:
    shift: Floats
    def __init__(
        self, design: Design, weights: Floats, shifted: bool, shift: Floats | None = None
    ) -> None: ...
    def sums(
        self, targets: Floats, runner: Runner, gram: bool, classes: Integers | None = None
    ) -> tuple[Any, Floats]: ...
