from collections.abc import Callable, Collection
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

class Runner:
    n_threads: int
    def __init__(self, n_threads: int = 1, interruptible: bool = True) -> None: ...
    @staticmethod
    def prepare_thread() -> None: ...
    def close(self) -> None: ...
    def map(
        self, function: Callable[[_Item], _Result], items: Collection[_Item]
    ) -> list[_Result]: ...
