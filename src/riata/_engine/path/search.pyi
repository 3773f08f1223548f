from collections.abc import Sequence

from riata._engine.problem.problem import Problem
from riata._kernels.types import Callback

class Search:
    def __init__(self, problems: Sequence[Problem], callback: Callback | None = None) -> None: ...
    @property
    def stopped(self) -> bool: ...
