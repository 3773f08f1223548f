from riata._core.design import Design
from riata._core.runner import Runner
from riata._types import Floats

class ColumnError(ValueError): ...

class Moments:
    centred: bool
    measured: bool
    def __init__(self, design: Design, weights: Floats, centred: bool) -> None: ...
    def arrays(self, runner: Runner | None = None) -> tuple[Floats, Floats]: ...
