from typing import Any

from riata._core.penalty import Penalty
from riata._core.terms import Terms

class GroupPenalty(Penalty):
    def __init__(self, groups: tuple[Any, ...], *args: Any) -> None: ...

class GroupTerms(Terms): ...
