from collections.abc import Sequence

from riata._core.problem import Problem
from riata._types import Callback

class Search:
    def __init__(self, problems: Sequence[Problem], callback: Callback | None = None) -> None: ...
    @property
    def stopped(self) -> bool: ...
