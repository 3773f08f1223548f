from riata._design.products import CrossProducts
from riata._engine.problem.problem import Problem
from riata._kernels.types import Floats

class Repeater:
    def __init__(self, problem: Problem, target_size: int) -> None: ...
    def solve(
        self,
        alpha: float,
        targets: Floats,
        squares: Floats | None,
        starts: Floats | None,
        coefs: Floats,
        intercepts: Floats,
        summaries: Floats,
    ) -> None: ...

class RowRepeater(Repeater):
    def __init__(self, problem: Problem) -> None: ...

class GramRepeater(Repeater):
    def __init__(self, problem: Problem, matrix: Floats, means: Floats) -> None: ...

class DenseRepeater(GramRepeater):
    def __init__(
        self, problem: Problem, matrix: Floats, means: Floats, source: CrossProducts, centred: bool
    ) -> None: ...

class Retrying(Repeater):
    def __init__(self, first: Repeater, second: Repeater) -> None: ...
