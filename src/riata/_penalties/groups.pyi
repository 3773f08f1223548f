from typing import Any

from riata._penalties.penalty import Penalty
from riata._penalties.restricted import Terms

class GroupPenalty(Penalty):
    def __init__(self, groups: tuple[Any, ...], *args: Any) -> None: ...

class GroupTerms(Terms): ...
