from collections.abc import Callable, Sequence

from riata._engine.path.search import Search
from riata._kernels.runner import Runner
from riata._kernels.types import Floats

class Driver:
    def __init__(
        self,
        searches: Sequence[Search],
        runner: Runner,
        progress: Callable[[float], None] | None = None,
    ) -> None: ...
    def alpha_max(self) -> float: ...
    def run(self, alphas: Floats) -> None: ...
